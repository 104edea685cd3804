import { rememberingTools } from "../session/pi-private.ts";
import type { Attachment } from "./connection.ts";
import { type Host, createHost } from "./host.ts";
import type { AnyHost } from "./parking.ts";
import { runsThisCode, takeOver } from "./update.ts";

/** Makes the session's host, or goes on with the one that a reload left. */
export async function startHost(attachment: Attachment, survivor: AnyHost | undefined): Promise<Host> {
  const isCurrent = survivor !== undefined && runsThisCode(survivor);
  const handover = survivor && !isCurrent ? await takeOver(survivor) : undefined;
  const host = isCurrent ? (survivor as Host) : createHost(attachment.ctx, handover);
  host.attach({ ...attachment, pi: rememberingTools(attachment.pi, attachment.ctx) });
  return host;
}
