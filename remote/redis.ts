import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { isIP, isIPv4 } from "node:net";
import { join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import type * as BullMQ from "bullmq";
import type { Redis, RedisOptions } from "ioredis";
import { messageOf } from "../format.ts";
import { failAfter } from "../system/deadline.ts";
import { variable } from "./environment.ts";
import { PREFIX } from "./protocol.ts";

const CONNECT_MS = 3000;
/** A connection that has not answered for this long is treated as dead, even if TCP still holds it open. */
const SILENCE_MS = 60_000;
const EXAMPLE = "such as redis://:password@host:6379";

type Server = { host: string; port: number } & Pick<RedisOptions, "db" | "username" | "password" | "tls">;

export interface Connection {
  bullmq: typeof BullMQ;
  options: Server & { maxRetriesPerRequest: null };
  /** `host:port`, which is all of the URL that may be shown. */
  address: string;
  /** The main connection. Its commands fail at once while Redis is unreachable. */
  redis: Redis;
  /** Another connection, for a command that blocks. */
  openReader(): Redis;
}

/** No error repeats the URL: in a malformed one, any part may be the password. */
export function parseRedisUrl(text: string | undefined): Server {
  if (!text) throw new Error(`Remote agents need a Redis: set TEAM_REDIS_URL to its URL, ${EXAMPLE}.`);
  const url = URL.parse(text);
  const [username, password] = [url?.username, url?.password].map((part) => (part ? decode(part) : undefined));
  if (!url?.hostname || !/^rediss?:$/.test(url.protocol) || !/^\/?\d*$/.test(url.pathname + url.search + url.hash)) {
    throw new Error(`TEAM_REDIS_URL must be a redis:// or rediss:// URL, ${EXAMPLE}, with a percent-encoded password.`);
  }
  const host = url.hostname.toLowerCase().replace(/^\[|\]$/g, "");
  if (!password && !isLoopback(host)) {
    throw new Error(
      `A Redis that is not on loopback needs a password, since whoever can write to it can run commands on the workers. Put one in TEAM_REDIS_URL, ${EXAMPLE}.`,
    );
  }
  // Hosted services route by TLS server name, which Node sends only if given one. An IP address is not a valid name.
  const tls = url.protocol === "rediss:" ? { servername: isIP(host) ? undefined : host } : undefined;
  return { host, port: Number(url.port || 6379), db: Number(url.pathname.slice(1)), username, password, tls };
}

const isLoopback = (host: string): boolean =>
  host === "localhost" || host === "::1" || (isIPv4(host) && host.startsWith("127."));

const decode = (text: string): string => decodeURIComponent(text.replace(/%(?![\da-f]{2})/gi, "%25"));

/** Loads the optional Redis packages, from beside this package or else from where pi installs packages. */
function loadPackages(): { bullmq: typeof BullMQ; Client: typeof Redis } {
  const prefix = join(getAgentDir(), "npm");
  for (const require of [import.meta.url, join(prefix, "package.json")].map((from) => createRequire(from))) {
    const has = (name: string): boolean =>
      require.resolve.paths(name)?.some((folder) => existsSync(join(folder, name))) ?? false;
    if (!has("bullmq") || !has("ioredis")) continue;
    return {
      bullmq: require("bullmq") as typeof BullMQ,
      Client: (require("ioredis") as { Redis: typeof Redis }).Redis,
    };
  }
  throw new Error(
    `Remote agents need the packages bullmq and ioredis. Run: npm install --prefix ${JSON.stringify(prefix)} --legacy-peer-deps bullmq@6 ioredis@6`,
  );
}

/** Whether Redis accepts a client with no password. Signing in proves nothing: an open Redis takes any password. */
async function isOpenToAll(Client: typeof Redis, { host, port, tls }: Server): Promise<boolean> {
  const once = { retryStrategy: null, commandTimeout: CONNECT_MS, enableReadyCheck: false, protocol: 2 } as const;
  const stranger = new Client({ host, port, tls, ...once }).on("error", () => {});
  const reply = await stranger.exists(PREFIX).catch(() => undefined);
  stranger.disconnect();
  return reply !== undefined;
}

/** Connects to Redis, and throws unless it answers now. The connection later reconnects by itself. */
export async function connect(): Promise<Connection> {
  const server = parseRedisUrl(variable("TEAM_REDIS_URL"));
  const { bullmq, Client } = loadPackages();
  const address = `${server.host}:${server.port}`;
  const options = {
    ...server,
    connectTimeout: CONNECT_MS,
    socketTimeout: SILENCE_MS,
    maxRetriesPerRequest: null,
    retryStrategy: (attempts: number): number => Math.min(attempts * 50, 500),
  };
  if (server.password && (await isOpenToAll(Client, server))) {
    throw new Error(
      `The Redis at ${address} lets anyone in without the password in TEAM_REDIS_URL. Set its requirepass.`,
    );
  }
  const redis = new Client({ ...options, enableOfflineQueue: false, maxRetriesPerRequest: 0 });
  const ready = new Promise((resolve, reject) => redis.on("ready", resolve).on("error", reject));
  await failAfter(ready, CONNECT_MS, "it does not answer", { ref: false }).catch((error: NodeJS.ErrnoException) => {
    redis.disconnect();
    throw new Error(`Cannot use the Redis at ${address} (TEAM_REDIS_URL): ${messageOf(error) || error.code}`);
  });
  const openReader = (): Redis =>
    new Client({ ...options, enableReadyCheck: false, disableClientInfo: true }).on("error", () => {});
  return { bullmq, options, address, redis, openReader };
}
