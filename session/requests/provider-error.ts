import type { ProviderError } from "../../domain.ts";
import { oneLine } from "../../format.ts";

/** pi gives most providers' errors as a status and a JSON body, of which a person needs only the message. */
export function providerErrorIn(text: string): ProviderError | undefined {
  const [, status, message] = /^(\d{3}):? \{.*?"message": ?"((?:[^"\\]|\\.)+)"/.exec(oneLine(text, 2000)) ?? [];
  return message ? { status: Number(status), message: message.replaceAll(String.raw`\"`, '"') } : undefined;
}
