import { runnerContract } from "../runners/contract.ts";
import { equip } from "./stage.ts";

runnerContract("remote", {
  options: () => ({ git: true }),
  async setUp(s) {
    await equip(s, [{}, {}]);
  },
});
