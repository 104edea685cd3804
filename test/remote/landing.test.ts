import { landingContract } from "../landing/contract.ts";
import { equip } from "./stage.ts";

landingContract("remote", (s) => equip(s, [{}]));
