/** The descriptions of the tools, which every request of a parent carries. */

export const WORDING = {
  create_agent: {
    tool: "Start a background agent and return its id at once. Its result arrives later as a message, so do other work or end your turn; don't poll or redo its task. Calls in one message run in parallel.",
    prompt: "The whole task and what to report. It cannot see this conversation; say whether to edit or only research.",
    name: "Usable in place of its id.",
    agent: "Preset: worker (default; can delegate), general, scout (read-only search), reviewer (read-only)",
    model: "provider/id or short name. Usually omit.",
    budget: "Dollar cap, sub-agents included.",
    timeout: "Seconds it may run.",
    spawning: "Whether it may create agents.",
    after:
      "Agents that must succeed first, even from this message. It gets their results instead of you, at {previous} in the prompt.",
    group: "Agents of one group report together.",
    output: "File it must write. You get the path, not the text.",
    schema: "JSON Schema its answer must match.",
    fork: "Give it a copy of this conversation.",
    worktree: "Isolate its edits on a git branch.",
    runner: "Omit unless asked.",
  },
  wait_for_agent: {
    tool: "Block until agents (default: all) finish or one asks a question, and return results. Use only when you cannot go on without them.",
    timeout: "Seconds; they keep running.",
  },
  check_agent: { tool: "Show an agent's status, spend and latest output, without waiting." },
  list_agent: {
    tool: "List your agents with status and cost.",
    presets: "Search presets, teams and models instead; * for all.",
  },
  terminate_agent: { tool: "Stop agents and their sub-agents, returning partial output." },
  message_agent: {
    tool: "Steer a running agent, answer its question, or continue a finished or paused one in its own context.",
    budget: "Extra dollars.",
  },
  ask_parent: {
    tool: "Ask whoever gave you the task, and wait for the answer. Only for what you cannot find out or safely assume.",
  },
  git: {
    tool: "Read the repository with git diff, show, log, blame or status. It changes nothing, and has no shell or pipes.",
    args: 'Such as ["show", "HEAD"] for the last commit, or ["diff", "HEAD"] for uncommitted changes; ["status"] lists new files.',
  },
  handBack: {
    tool: "End your work with this person and return it to the agent that is waiting for it. Call it only when they ask you to.",
    result: "The outcome, complete for someone who has not seen this conversation.",
  },
} as const;
