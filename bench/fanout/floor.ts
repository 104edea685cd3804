// The floor: a pi extension whose one tool makes bare model requests, with no agent around them.
import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";

export default function floor(pi: ExtensionAPI): void {
  pi.registerTool({
    name: "ask_all",
    label: "Ask all",
    description: "Sends each prompt to the model, all at once.",
    parameters: Type.Object({ prompts: Type.Array(Type.String()) }),
    async execute(_id, { prompts }, _signal, _onUpdate, { model, modelRegistry }) {
      if (!model) throw new Error("No model is selected.");
      const replies = await Promise.all(
        prompts.map((content) =>
          modelRegistry
            .streamSimple(model as Model<Api>, { messages: [{ role: "user", content, timestamp: Date.now() }] })
            .result(),
        ),
      );
      return { content: replies.flatMap(({ content }) => content.filter((part) => part.type === "text")), details: {} };
    },
  });
}
