// Starts apply-cli.ts.
import { stripTypes } from "../system/strip-types.js";

stripTypes();
await import("./apply-cli.ts");
