import { readFileSync } from "node:fs";

export interface Emulator {
  aws_endpoint: string;
  region: string;
  events_queue_url: string;
  ordered_events_queue_url: string;
}

export interface Server {
  database_url: string;
}

type Stack = { api_url: string; app_url: string; token_secret: string } & (Emulator | Server);

const path = process.env.TASKHOOK_STACK;
if (!path) throw new Error("Set TASKHOOK_STACK to the stack.json of a running `make dev FAST_RETRIES=1`.");

export const stack = JSON.parse(readFileSync(path, "utf8")) as Stack;
