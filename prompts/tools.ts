/** The descriptions of the tools, which every request of a parent carries. */

export const WORDING = {
  create_agent: {
    tool: "Start a background agent. Its result arrives as a message, so do other work or end your turn; don't poll or redo its task. Calls in one message run in parallel.",
    prompt: "The whole task, whether to edit, and what to report. It cannot see this conversation.",
    name: "Usable as its id.",
    agent: "Preset: worker (default; can delegate), general, scout, reviewer (both read-only, with git diff and log)",
    model: "provider/id or short name. Usually omit.",
    budget: "Dollar cap, sub-agents included.",
    timeout: "Seconds it may run.",
    spawning: "It may create agents.",
    after:
      "Agents that must succeed first, even from this message. It gets their results instead of you, at {previous} in the prompt.",
    group: "A group reports together.",
    strategy: "Same for all of a group: its first success (race) or failure (one_for_all) stops the rest.",
    output: "File it must write. You get only the path.",
    schema: "JSON Schema its answer must match.",
    fork: "Give it a copy of this conversation.",
    worktree: "It edits a private copy of your files.",
    verify: "Shell command that must pass before it is done, e.g. npm test.",
    apply: "Use a worktree, and merge its verified work into your files when done.",
    runner: "Omit unless asked.",
  },
  wait_for_agent: {
    tool: "Block for agents' results (default: all) or a question. Only if you cannot go on without them.",
    timeout: "Seconds; they keep running.",
  },
  check_agent: { tool: "An agent's status, spend and latest output." },
  list_agent: {
    tool: "List your agents with status and cost.",
    presets: "Search presets, teams and models instead; * for all.",
  },
  terminate_agent: { tool: "Stop agents and their sub-agents, returning partial output." },
  message_agent: {
    tool: "Steer an agent, answer its question, or continue a finished, failed or paused one in its context.",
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
