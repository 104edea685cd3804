description: Investigates a problem in the code, fixes it and reviews the fix
leader:
  name: dev-lead
  prompt: leader.md
  tools: [read, grep, find, ls]
members:
  - name: scout
    description: Finds and explains code, and changes nothing
    prompt: scout.md
    tools: [read, grep, find, ls]
    thinkingLevel: low
  - name: worker
    description: Edits files and runs commands
    prompt: worker.md
    tools: [read, grep, find, ls, edit, write, bash]
  - name: reviewer
    description: Looks for faults in a change, and changes nothing
    prompt: reviewer.md
    tools: [read, grep, find, ls]
