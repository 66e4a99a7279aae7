// Talking to the server. The key is kept for this browser tab only.

const KEY = "toolrank-key";

export function setKey(key) {
  if (key) sessionStorage.setItem(KEY, key);
  else sessionStorage.removeItem(KEY);
}

async function send(path, options) {
  const key = sessionStorage.getItem(KEY);
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(`ui/${path}`, { ...options, headers }).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  if (response.ok) return response.json();
  const { detail = `The server answered ${response.status}.` } = await response.json().catch(() => ({}));
  if (response.status === 401) dispatchEvent(new CustomEvent("keyrefused", { detail }));
  throw new Error(response.status === 401 ? "" : detail);
}

export const get = (path, query = {}) => send(`${path}?${new URLSearchParams(query)}`);
export const post = (path, body) => send(path, { method: "POST", body: JSON.stringify(body) });

export function showProblem(message) {
  document.getElementById("problem").textContent = message;
}

/** A function that loads and shows. One request is out at a time, and only the latest answer is shown. */
export function refresher(load, show) {
  let wanted = 0;
  let running = null;
  async function run() {
    try {
      let asked, answer;
      do {
        asked = wanted;
        answer = await load();
      } while (asked !== wanted);
      showProblem("");
      show(answer);
    } finally {
      running = null;
    }
  }
  return () => {
    wanted += 1;
    return (running ??= Promise.resolve().then(run));
  };
}
