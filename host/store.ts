export { Store } from "../storage/store.ts";
