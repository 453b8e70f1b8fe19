// Requests to the nimbus that served the page.

const TOKEN = "pampero-token";
const PATIENCE_MS = 20_000;

export async function ask(path, { method = "GET", body, bearer = localStorage.getItem(TOKEN) } = {}) {
  const headers = bearer ? { authorization: `Bearer ${bearer}` } : {};
  const request = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(PATIENCE_MS) };
  const response = await fetch(path, request).catch(() => {
    throw new Error("nimbus does not answer");
  });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  throw Object.assign(new Error(answer?.errorMessage ?? `nimbus answered ${response.status}`), {
    status: response.status,
  });
}

export const askAbout = (name, rest, request) => ask(`/api/ui/topologies/${encodeURIComponent(name)}${rest}`, request);

export async function signIn(ticket) {
  localStorage.setItem(TOKEN, (await ask("/api/session", { method: "POST", bearer: ticket })).token);
}

export async function signOut() {
  await ask("/api/session", { method: "DELETE" }).catch(() => null);
  localStorage.removeItem(TOKEN);
}

export const hasToken = () => localStorage.getItem(TOKEN) != null;
