/** The adapters for packages that run things in the background. Each does nothing if its package is absent. */
import type { Adapter } from "../background.ts";
import { piProcesses } from "./pi-processes.ts";
import { piSubagents } from "./pi-subagents.ts";
import { tintinwebSubagents } from "./tintinweb-subagents.ts";

export const ADAPTERS: Adapter[] = [piSubagents, tintinwebSubagents, piProcesses];
