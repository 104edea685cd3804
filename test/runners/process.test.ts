import { runnerContract } from "./contract.ts";

runnerContract("process");
