/** What an agent is told when the user's policy stops a call. */

export const UNVETTED_RESULT = "The call was made, but its result is withheld: the user's guards could not check it.";
export const toolForbidden = (tool: string): string => `${tool} is not available: your parent cannot call it now.`;

export const GUARD_BLOCKED = "One of the user's guards blocked this call.";
