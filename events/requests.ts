import { type Static, type TObject, Type } from "typebox";
import { Value } from "typebox/value";
import { type Result, isSettled } from "../domain.ts";
import type { AgentEvent } from "../supervisor/events.ts";
import { descendantsOf, labelOf } from "../format.ts";
import { noteSentences } from "../prompts/notes.ts";
import { refuseUnknown, translate } from "../session/tools/arguments.ts";
import { type TreeAgent, configOf } from "../host/config.ts";
import type { Services } from "../host/services.ts";
import { SPAWN_ARGUMENTS } from "../host/spawn/arguments.ts";

export interface Session extends Pick<Services, "state" | "commands"> {
  /** Aborts when the load that the requester belongs to ends. */
  stale: AbortSignal;
}

export const WATCHED = new Set<AgentEvent["type"]>([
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

/** A copy of a result, with its notes as sentences. */
function published(result: Result): Result {
  const copy = { ...structuredClone(result), notes: noteSentences(result) };
  delete copy.hostNotes;
  if (result.unread) copy.unread = result.unread.map(published);
  return copy;
}

/**
 * Describes an agent. Like everything returned from this file it is a copy, so that no extension can change the tree.
 */
export function describe(agent: TreeAgent): Record<string, unknown> & { result?: Result } {
  const { id, name, parent, status, on, model, own, total, progress, result } = agent;
  const usage = { own: { ...own }, total: { ...total } };
  const latest = isSettled(status) && result ? published(result) : undefined;
  return { id, name, parent: parent?.id, status, on, model, activity: progress.activity, ...usage, result: latest };
}

const requests = {
  async spawn(args: object, { state, commands, stale }: Session): Promise<object> {
    const request = structuredClone(checked(SPAWN_ARGUMENTS, args));
    // The agent's parent is the main conversation, which could not answer questions about a task that it has never
    // seen.
    const options = { signal: stale, asking: false, byExtension: true };
    const { agent, notes } = await commands.spawn(state.root, request, options);
    return { ...describe(agent), notes };
  },

  async message(args: object, session: Session): Promise<string> {
    const { id, message, budget } = checked(MESSAGE, args);
    const agent = await find(id, session);
    return session.commands.message(agent, message, { budget });
  },

  async stop(args: object, session: Session): Promise<object> {
    const agent = await find(checked(Type.Object(ID), args).id, session);
    await session.commands.stop([agent.id]);
    return describe(agent);
  },

  async wait(args: object, session: Session): Promise<Result> {
    const { state, commands, stale } = session;
    const agent = await find(checked(Type.Object(ID), args).id, session);
    if (!configOf(agent).byExtension) {
      throw new Error(`No extension spawned ${labelOf(agent)}, so its result is its parent's. Watch it instead.`);
    }
    const result = await commands.takeResult(agent, stale);
    if (!result) throw new Error(GONE);
    return { ...published(result), output: state.results.wholeText(result) };
  },

  async list(args: object, { state, commands }: Session): Promise<object[]> {
    checked(Type.Object({}), args);
    await commands.spawnsSettled(state.root);
    return descendantsOf(state.root).map(describe);
  },

  /** The tree has no listener for extensions until one asks. */
  watch(args: object, { state: { agents }, stale }: Session): () => void {
    const { listener } = checked(LISTENER, args);
    const unsubscribe = agents.subscribe(({ type, id, at }) => {
      const agent = WATCHED.has(type) && agents.tree.get(id);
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
async function find(reference: string, { state, commands }: Session): Promise<TreeAgent> {
  await commands.spawnsSettled(state.root);
  return state.agents.find(reference);
}

function checked<Schema extends TObject>(schema: Schema, given: object): Static<Schema> {
  const args = translate(schema, given);
  refuseUnknown(schema, args);
  const [error] = Value.Errors(schema, args);
  if (!error) return args as Static<Schema>;
  const choices = error.keyword === "enum" ? `: ${error.params.allowedValues.join(", ")}` : "";
  throw new Error(`${error.instancePath.slice(1) || "The request"} ${error.message}${choices}.`);
}
