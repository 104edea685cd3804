import { runnerContract } from "./contract.ts";

runnerContract("local");
