import type { Extension, ToolResultEvent } from "@earendil-works/pi-coding-agent";
import { blankExtension, handle } from "../session/pi-private.ts";
import { hiddenUrls } from "./environment.ts";
import { translator } from "./paths.ts";

/** A command can still find the worker's passwords in the environment that its process started with. */
export function censor(): Extension {
  const extension = blankExtension("<agent-tree-censor>");
  handle<ToolResultEvent>(extension, "tool_result", ({ content, structuredContent }) => {
    const urls = hiddenUrls();
    const shows = content.some((part) => part.type === "text" && urls.some(([url]) => part.text.includes(url)));
    return shows ? translator(urls)({ content, structuredContent }) : undefined;
  });
  return extension;
}
