// mem0's TypeScript client, with only the host and the key changed. Run `npm install mem0ai` first.
process.env.MEM0_TELEMETRY = "false"; // before the import
const { MemoryClient } = await import("mem0ai");

const host = `${process.env.MEMGOV_URL ?? "http://127.0.0.1:8000"}/mem0`;
const client = new MemoryClient({ apiKey: process.env.MEMGOV_API_KEY, host });
await client.add([{ role: "user", content: "I am allergic to peanuts" }], { userId: "example-dee" });
const { results } = await client.search("What must I avoid?", { filters: { user_id: "example-dee" } });
console.log(`Recalled: ${results[0].memory}`);
