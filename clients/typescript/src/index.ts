/** A typed client of memgov's HTTP API. */

import createClient, { type Client as Routes } from "openapi-fetch";

import type { components, paths } from "./schema.js";
import { withRetries } from "./transport.js";

export { MemgovError } from "./transport.js";
export type { components, paths };

type Schemas = components["schemas"];
export type Memory = Schemas["Memory"];
export type NewMemory = Schemas["DraftRequest"];
export type Recall = Schemas["Recall"];
export type Context = Schemas["Context"];
export type Erasure = Schemas["Erasure"];
export type Filters = NonNullable<paths["/api/v1/memories"]["get"]["parameters"]["query"]>;

export interface Options {
  /** By default MEMGOV_URL, or else http://127.0.0.1:8000. */
  url?: string;
  /** By default MEMGOV_API_KEY. */
  apiKey?: string;
  /** The seconds for each try. By default 60. */
  timeout?: number;
  /** By default 4. */
  retries?: number;
  fetch?: typeof fetch;
}

export interface WriteOptions {
  /** Give your own, so that a write is not repeated after your program restarts. */
  idempotencyKey?: string;
}

const PAGE_SIZE = 200;
const POLL_MILLISECONDS = 250;

async function data<T>(answer: Promise<{ data?: T }>): Promise<T> {
  // The transport has thrown for any answer but a success.
  return (await answer).data as T;
}

function keyed({ idempotencyKey }: WriteOptions) {
  return { headers: { "Idempotency-Key": idempotencyKey } };
}

function byId(id: string) {
  // Checked, so that an id that a model made up cannot lead to another route.
  if (!/^[0-9a-f-]{36}$/i.test(id)) throw new TypeError("An id must be a UUID.");
  return { params: { path: { id } } };
}

/** The calls that an agent makes. `api` has every route. */
export class Client {
  readonly api: Routes<paths>;

  constructor(options: Options = {}) {
    const environment = globalThis.process?.env ?? {};
    const key = (options.apiKey ?? environment.MEMGOV_API_KEY ?? "").trim();
    if (!key) throw new TypeError("Give a memgov API key, or set MEMGOV_API_KEY to one.");
    this.api = createClient<paths>({
      baseUrl: options.url || environment.MEMGOV_URL || "http://127.0.0.1:8000",
      headers: { Authorization: `Bearer ${key}` },
      fetch: withRetries(options.fetch ?? fetch, options.retries ?? 4, options.timeout ?? 60),
    });
  }

  /** Write a memory. A duplicate reinforces the stored one; a known `external_id` updates it. */
  remember(body: NewMemory, options: WriteOptions = {}): Promise<Memory> {
    return data(this.api.POST("/api/v1/memories", { body, ...keyed(options) }));
  }

  /** Write up to 1,000 memories atomically. */
  async rememberMany(memories: NewMemory[], options: WriteOptions = {}): Promise<Memory[]> {
    const request = { body: { memories }, ...keyed(options) };
    return (await data(this.api.POST("/api/v1/memories/batch", request))).results;
  }

  /** Remember the facts in some messages, and forget what they ask to have forgotten. */
  extract(body: Schemas["ExtractionRequest"], options: WriteOptions = {}) {
    return data(this.api.POST("/api/v1/extract", { body, ...keyed(options) }));
  }

  /** Add a picture, a recording or a document. A worker reads it into memories. */
  addFile(file: Blob, fields: Partial<NewMemory> = {}, options: WriteOptions = {}) {
    const form = new FormData();
    form.set("file", file);
    for (const [name, value] of Object.entries(fields)) {
      if (value != null) form.set(name, typeof value === "string" ? value : JSON.stringify(value));
    }
    return data(this.api.POST("/api/v1/media", { body: form as never, ...keyed(options) }));
  }

  /** Get a file's state and the ids of its memories. */
  async getFile(id: string) {
    return data(this.api.GET("/api/v1/media/{id}", byId(id)));
  }

  async download(id: string): Promise<Blob> {
    return data(this.api.GET("/api/v1/media/{id}/file", { ...byId(id), parseAs: "blob" }));
  }

  /** Find files by a picture (a data URL), by words, or by both. */
  searchFiles(body: Schemas["FileSearchRequest"]) {
    return data(this.api.POST("/api/v1/media/search", { body }));
  }

  search(body: Schemas["SearchRequest"]): Promise<Recall> {
    return data(this.api.POST("/api/v1/search", { body }));
  }

  /** Build the text that an agent should have in its prompt. */
  context(body: Schemas["ContextRequestRequest"]): Promise<Context> {
    return data(this.api.POST("/api/v1/context", { body }));
  }

  /** Report on a recall. Results that are not named count as ignored. */
  feedback(body: Schemas["FeedbackRequest"]) {
    return data(this.api.POST("/api/v1/feedback", { body }));
  }

  async get(id: string): Promise<Memory> {
    return data(this.api.GET("/api/v1/memories/{id}", byId(id)));
  }

  /** Iterate over memories, newest first, fetching a page at a time. */
  async *memories(filters: Filters = {}): AsyncGenerator<Memory> {
    const query = { limit: PAGE_SIZE, ...filters };
    for (;;) {
      const page = await data(this.api.GET("/api/v1/memories", { params: { query } }));
      yield* page.results;
      if (!page.next) return;
      // Only the cursor: behind a proxy, `next` may name a host that the key must not go to.
      query.cursor = new URL(page.next).searchParams.get("cursor") ?? undefined;
    }
  }

  async edit(id: string, body: Schemas["MemoryChangesRequest"]): Promise<Memory> {
    return data(this.api.PATCH("/api/v1/memories/{id}", { ...byId(id), body }));
  }

  /** Delete a memory with a backup, from which `restore` brings it back. */
  async discard(id: string): Promise<Memory> {
    return data(this.api.POST("/api/v1/memories/{id}/discard", byId(id)));
  }

  async restore(id: string): Promise<Memory> {
    return data(this.api.POST("/api/v1/memories/{id}/restore", byId(id)));
  }

  /** Permanently erase a subject or some memories. No read returns them after this call. */
  erase(body: Schemas["ErasureRequestRequest"]): Promise<Erasure> {
    return data(this.api.POST("/api/v1/erasures", { body }));
  }

  /** Poll an erasure until it is done or has failed. Throw after `timeout` seconds. */
  async waitFor(erasure: Erasure, timeout = 60): Promise<Erasure> {
    const deadline = Date.now() + timeout * 1000;
    while (!["done", "failed"].includes(erasure.state)) {
      if (Date.now() > deadline) throw new Error(`Erasure ${erasure.id} is still ${erasure.state}.`);
      await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
      erasure = await data(this.api.GET("/api/v1/erasures/{id}", byId(erasure.id)));
    }
    return erasure;
  }

  async receipt(erasure: Erasure) {
    return data(this.api.GET("/api/v1/erasures/{id}/receipt", byId(erasure.id)));
  }
}
