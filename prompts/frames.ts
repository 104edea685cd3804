/** Text from an agent can neither close the frame around it nor open another. */
export const inert = (text: string): string =>
  text.replace(/<(?=[\s/]{0,8}agent-(?:result|output|question|message|notice))/gi, "&lt;");

export const notice = (text: string): string => `<agent-notice>${inert(text)}</agent-notice>`;
