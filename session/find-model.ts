import type { ModelRuntime } from "@earendil-works/pi-coding-agent";
import { splitModelName } from "../format.ts";

/** By `provider/id`. Throws if pi has no such model. */
export function findModel(
  runtime: Pick<ModelRuntime, "getModel">,
  name = "",
): NonNullable<ReturnType<ModelRuntime["getModel"]>> {
  const model = runtime.getModel(...splitModelName(name));
  if (!model) throw new Error(`pi knows no model "${name}".`);
  return model;
}
