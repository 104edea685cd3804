import { type Static, type TObject, Type } from "typebox";
import { Value } from "typebox/value";
import { type AgentEvent, type Result, currentResult, isSettled } from "../domain.ts";
import { descendantsOf, labelOf } from "../format.ts";
import { refuseUnknown, translate } from "../session/arguments.ts";
import { type TreeAgent, configOf } from "./config.ts";
import type { Host } from "./host.ts";
import { SPAWN_ARGUMENTS } from "./spawn-arguments.ts";

export interface Session {
  host: Host;
  /** Aborts when the load that the requester belongs to ends. */
  stale: AbortSignal;
}

const WATCHED = new Set<AgentEvent["type"]>([
  "spawned",
  "status",
  "progress",
  "spent",
  "restarted",
  "settled",
  "reopened",
]);
const GONE = "pi reloaded or closed the session first.";

const ID = { id: Type.String() };
const MESSAGE = Type.Object({ ...ID, message: Type.String(), budget: Type.Optional(Type.Number()) });
const LISTENER = Type.Object({ listener: Type.Function([Type.Unknown()], Type.Unknown()) });

/** A copy, like everything that leaves here, so that no extension can change the tree. */
function describe({ id, name, parent, status, on, model, own, total, progress, result }: TreeAgent): object {
  const usage = { own: { ...own }, total: { ...total } };
  const latest = isSettled(status) ? structuredClone(result) : undefined;
  return { id, name, parent: parent?.id, status, on, model, activity: progress.activity, ...usage, result: latest };
}

const requests = {
  async spawn(args: object, { host, stale }: Session): Promise<object> {
    const request = structuredClone(checked(SPAWN_ARGUMENTS, args));
    // Its parent is the main conversation, which could not answer questions about a task that it has never seen.
    const options = { signal: stale, asking: false, byExtension: true };
    const { agent, notes } = await host.spawner.spawn(host.root, request, options);
    return { ...describe(agent), notes };
  },

  async message(args: object, { host }: Session): Promise<string> {
    const { id, message, budget } = checked(MESSAGE, args);
    const agent = await find(id, host);
    host.checkWritable();
    return host.supervisor.message(agent.id, message, { budget });
  },

  async stop(args: object, { host }: Session): Promise<object> {
    const agent = await find(checked(Type.Object(ID), args).id, host);
    await host.supervisor.stop([agent.id]);
    return describe(agent);
  },

  /** Takes the result out of the main conversation's mailbox. A wait that ends early leaves it there. */
  async wait(args: object, { host, stale }: Session): Promise<Result> {
    const { supervisor, root } = host;
    const agent = await find(checked(Type.Object(ID), args).id, host);
    if (!configOf(agent).byExtension) {
      throw new Error(`No extension spawned ${labelOf(agent)}, so its result is its parent's. Watch it instead.`);
    }
    if (!isSettled(agent.status)) host.checkWritable();
    const claim = await supervisor.claim([agent.id], { signal: stale }).catch(() => undefined);
    const result = claim && currentResult(agent);
    const taken = claim?.letters.map(({ id }) => id) ?? [];
    if (result && taken.includes(result.letter)) supervisor.mailroom.confirm(root, [result.letter]);
    supervisor.mailroom.putBack(root, taken);
    if (!result) throw new Error(GONE);
    return { ...structuredClone(result), output: host.results.wholeText(result) };
  },

  async list(args: object, { host }: Session): Promise<object[]> {
    checked(Type.Object({}), args);
    await host.spawner.settledFor(host.root);
    return descendantsOf(host.root).map(describe);
  },

  /** The tree has no listener for extensions until one asks. */
  watch(args: object, { host: { supervisor }, stale }: Session): () => void {
    const { listener } = checked(LISTENER, args);
    const unsubscribe = supervisor.subscribe(({ type, id, at }) => {
      const agent = WATCHED.has(type) && supervisor.tree.get(id);
      return agent && listener({ type, at, agent: describe(agent) });
    });
    stale.addEventListener("abort", unsubscribe);
    return () => {
      stale.removeEventListener("abort", unsubscribe);
      unsubscribe();
    };
  },
};

export function answer(name: keyof typeof requests, args: object, session: Session): unknown {
  if (session.stale.aborted) throw new Error(GONE);
  return requests[name](args, session);
}

/** A request may name an agent that an earlier one is still registering. */
async function find(reference: string, host: Host): Promise<TreeAgent> {
  await host.spawner.settledFor(host.root);
  return host.supervisor.find(reference);
}

function checked<Schema extends TObject>(schema: Schema, given: object): Static<Schema> {
  const args = translate(schema, given);
  refuseUnknown(schema, args);
  const [error] = Value.Errors(schema, args);
  if (!error) return args as Static<Schema>;
  const choices = error.keyword === "enum" ? `: ${error.params.allowedValues.join(", ")}` : "";
  throw new Error(`${error.instancePath.slice(1) || "The request"} ${error.message}${choices}.`);
}
