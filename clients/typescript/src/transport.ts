/** Sends requests to memgov, with retries that write nothing twice. */

const RETRIED = [429, 502, 503, 504];
const FIRST_PAUSE_SECONDS = 0.25;
const MAX_PAUSE_SECONDS = 60;
const READ_ONLY = /\/api\/v1\/(search|context|media\/search)$/;

/** An error response, or no response: then `status` is undefined, and `code` is `unreachable`. */
export class MemgovError extends Error {
  override name = "MemgovError";

  constructor(
    readonly detail: string,
    readonly code: string,
    readonly status?: number,
    readonly errors: Record<string, string[]> = {},
  ) {
    super(detail);
  }
}

function pause(attempt: number, response?: Response): Promise<void> {
  const asked = response?.headers.get("Retry-After") ?? "";
  const seconds = /^\d+$/.test(asked) ? Number(asked) : FIRST_PAUSE_SECONDS * 2 ** attempt;
  // Add jitter, so that clients that were refused together do not retry together.
  const milliseconds = Math.min(seconds, MAX_PAUSE_SECONDS) * (1000 + 250 * Math.random());
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

async function checked(response: Response): Promise<Response> {
  const kind = response.headers.get("Content-Type") ?? "";
  if (kind.startsWith("application/problem+json")) {
    const problem = await response.json();
    throw new MemgovError(problem.detail, problem.code, response.status, problem.errors);
  }
  if (!response.ok || kind.startsWith("text/html")) {
    const detail = `The server answered ${response.status}, and not as memgov does. Check the URL.`;
    throw new MemgovError(detail, "unexpected_answer", response.status);
  }
  return response;
}

function randomKey(): string {
  // Node 18 has no global `crypto`. The key must be unique, but need not be secret.
  return globalThis.crypto?.randomUUID?.() ?? `${Date.now()}-${Math.random()}-${Math.random()}`;
}

/** Wrap `send`, so that it retries and throws MemgovError. All tries of a write share one key. */
export function withRetries(send: typeof fetch, retries: number, timeoutSeconds: number) {
  return async (request: Request): Promise<Response> => {
    const { url, method } = request;
    const headers = new Headers(request.headers);
    if (method === "POST" && !READ_ONLY.test(url) && !headers.has("Idempotency-Key")) {
      headers.set("Idempotency-Key", randomKey());
    }
    const sent = await request.arrayBuffer();
    const body = sent.byteLength ? sent : undefined;
    for (let attempt = 0; ; attempt++) {
      request.signal.throwIfAborted();
      let response: Response | undefined;
      try {
        const signal = AbortSignal.timeout(timeoutSeconds * 1000);
        response = await send(url, { method, headers, body, signal, redirect: "manual" });
      } catch (error) {
        if (attempt >= retries) {
          throw new MemgovError(`No answer from ${new URL(url).origin}: ${error}`, "unreachable");
        }
      }
      if (response && (attempt >= retries || !RETRIED.includes(response.status))) {
        return checked(response);
      }
      await response?.body?.cancel();
      await pause(attempt, response);
    }
  };
}
