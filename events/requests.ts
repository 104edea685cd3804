import { type Static, type TObject, Type } from "typebox";
import { Value } from "typebox/value";
import type { Result } from "../domain.ts";
import { descendantsOf, labelOf } from "../format.ts";
import { refuseUnknown, translate } from "../session/tools/arguments.ts";
import { type TreeAgent, configOf } from "../host/config.ts";
import type { Services } from "../host/services.ts";
import { SPAWN_ARGUMENTS } from "../host/spawn/arguments.ts";
import { describe, published, watchAgents } from "./watch.ts";

interface Session extends Pick<Services, "state" | "commands"> {
  /** Aborts when the load that the requester belongs to ends. */
  stale: AbortSignal;
}

const GONE = "pi reloaded or closed the session first.";

const ID = { id: Type.String() };
const MESSAGE = Type.Object({ ...ID, message: Type.String(), budget: Type.Optional(Type.Number()) });
const LISTENER = Type.Object({ listener: Type.Function([Type.Unknown()], Type.Unknown()) });

const requests = {
  async spawn(args: object, { state, commands, stale }: Session): Promise<object> {
    const request = structuredClone(checked(SPAWN_ARGUMENTS, args));
    // The agent gets no `ask_parent`: its parent is the main conversation, which has never seen the task.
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
    return watchAgents(agents, stale, ({ type, at }, agent) => listener({ type, at, agent: describe(agent) }));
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
