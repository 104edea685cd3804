import type { Extension, ToolResultEvent } from "@earendil-works/pi-coding-agent";
import { blankExtension, handle } from "../session/pi-private.ts";
import { hiddenUrls } from "./environment.ts";
import { translator } from "./paths.ts";

/**
 * Removes the worker's passwords from tool results. A command can still read them from the worker's initial
 * environment.
 */
export function censor(): Extension {
  const extension = blankExtension("<agent-tree-censor>");
  handle<ToolResultEvent>(extension, "tool_result", ({ content, structuredContent }) => {
    const urls = hiddenUrls();
    const shows = content.some((part) => part.type === "text" && urls.some(([url]) => part.text.includes(url)));
    return shows ? translator(urls)({ content, structuredContent }) : undefined;
  });
  return extension;
}
