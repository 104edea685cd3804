import { confinementContract } from "./contract.ts";

confinementContract("local");
confinementContract("process");
