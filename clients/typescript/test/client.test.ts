// Needs a running memgov in MEMGOV_URL, and a key with every scope in MEMGOV_API_KEY.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Client } from "memgov";

const memory = new Client();

test("a memory is written, found, edited, discarded, restored and erased", async () => {
  const subject = "typescript";
  const { id } = await memory.remember({ content: "I prefer aisle seats", subject });
  const recall = await memory.search({ query: "Which seat?", subject });
  assert.equal(recall.results[0].id, id);
  assert.deepEqual((await memory.feedback({ recall_id: recall.recall_id, used: [id] })).used, [id]);
  await memory.extract({ messages: [{ role: "user", content: "I live in Porto" }], subject });
  assert.match((await memory.context({ query: "Where do I live?", subject })).text, /Porto/);

  await memory.rememberMany([1, 2, 3].map((n) => ({ content: `Parcel ${n}`, subject })));
  const listed = new Set<string>();
  for await (const each of memory.memories({ subject, limit: 2 })) listed.add(each.id);
  assert.equal(listed.size, 5);

  await memory.edit(id, { tags: ["travel"] });
  assert.deepEqual((await memory.get(id)).tags, ["travel"]);
  assert.equal((await memory.discard(id)).state, "deleted");
  assert.equal((await memory.restore(id)).state, "active");
  assert.ok((await memory.api.GET("/api/v1/usage")).data!.memories >= 5);
  const erasure = await memory.waitFor(await memory.erase({ subject }));
  assert.equal((await memory.receipt(erasure)).jws.split(".").length, 3);
});

test("a write whose answer is lost is sent again with the same key", async () => {
  const replayed: (string | null)[] = [];
  const lossy: typeof fetch = async (...request) => {
    const response = await fetch(...request);
    if (replayed.push(response.headers.get("Idempotent-Replayed")) === 1) throw new Error("reset");
    return response;
  };
  await new Client({ fetch: lossy }).remember({ content: "Keeps bees", subject: "lossy" });
  assert.deepEqual(replayed, [null, "true"]);
});

test("an error has its code, and the compiler knows the fields", async () => {
  // @ts-expect-error: there is no such field
  await assert.rejects(memory.remember({ content: "x", colour: 1 }), { status: 400, code: "invalid" });
  await assert.rejects(memory.get("../keys"), TypeError);
  const down = new Client({ retries: 0, fetch: () => Promise.reject(new Error("refused")) });
  await assert.rejects(down.search({ query: "x" }), { code: "unreachable" });
});
