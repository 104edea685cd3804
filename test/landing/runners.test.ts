import { landingContract } from "./contract.ts";

landingContract("local");
landingContract("process");
