import type { Api, Model } from "@earendil-works/pi-ai";
import { ModelSelectorComponent } from "@earendil-works/pi-coding-agent";
import { type AutocompleteItem, fuzzyFilter } from "@earendil-works/pi-tui";
import { modelName, splitModelName } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import { chooseModel } from "../models/choose.ts";
import { isUnpriced } from "../session/usage.ts";
import { lineage } from "../supervisor/tree.ts";
import type { Board } from "./board.ts";
import type { Page, Screen } from "./screen.ts";
import { type Hint, backHint, keyOf } from "./text.ts";

/** `/model` in the drive view. */

function modelCalled({ models }: Board, name: string): Model<Api> | undefined {
  const wanted = name.toLowerCase();
  const [model, other] = models
    .choices()
    .available.filter((each) => [modelName(each), each.id].some((known) => known.toLowerCase() === wanted));
  return other ? undefined : model;
}

/** Nothing is offered for a whole name, or Enter would only take the offer. */
export function completeModels(board: Board, typed: string): AutocompleteItem[] {
  if (modelCalled(board, typed)) return [];
  const matches = fuzzyFilter([...board.models.choices().available], typed, modelName);
  return matches.map((model) => ({ value: modelName(model), label: model.id, description: model.provider }));
}

function switchModel(screen: Screen, agent: TreeAgent, model: Model<Api>): void {
  const { commands, models, state } = screen.board;
  // This refuses a model that is not in `allowedModels`.
  const chosen = chooseModel({ requested: modelName(model), parent: agent.model ?? "" }, models.choices()).model;
  commands.switchModel(agent, chosen);
  const hasBudget =
    state.agents.limits.maxBudget !== undefined || lineage(agent).some(({ budget }) => budget !== undefined);
  const said = `${agent.name} uses ${chosen} from its next request.`;
  if (hasBudget && isUnpriced(model)) screen.say(`${said} The model has no prices, so no dollar budget limits it.`);
  else screen.say(said, "success");
}

/** pi's own model selector. */
class ModelPage implements Page {
  readonly #selector: ModelSelectorComponent;
  readonly #title: string;

  constructor(screen: Screen, agent: TreeAgent, search: string) {
    const { tui, theme, connection, models } = screen.board;
    const current = models.runtime.getModel(...splitModelName(agent.model ?? ""));
    const choose = (model: Model<Api>): void => {
      screen.back();
      screen.attempt(() => switchModel(screen, agent, model));
    };
    const { scopedModels } = connection.now.ctx;
    this.#title = ` ${theme.bold(`Model for ${agent.name}`)}`;
    this.#selector = new ModelSelectorComponent(
      tui,
      current,
      models.runtime,
      scopedModels,
      choose,
      () => screen.back(),
      search,
    );
    this.#selector.focused = true;
  }

  render(width: number, height: number): string[] {
    return [this.#title, ...this.#selector.render(width)].slice(0, height);
  }

  hints(): Hint[] {
    return [[keyOf("tui.select.confirm"), "choose"], backHint("cancel")];
  }

  handleInput(data: string): void {
    this.#selector.handleInput(data);
  }

  scroll(): void {}

  leave(): void {
    this.#selector.dispose();
  }
}

/** As in pi: a model's exact name switches at once, and anything else opens the selector with that search. */
export function pickModel(screen: Screen, agent: TreeAgent, search: string): void {
  const model = modelCalled(screen.board, search);
  if (model) switchModel(screen, agent, model);
  else screen.push(new ModelPage(screen, agent, search));
}
