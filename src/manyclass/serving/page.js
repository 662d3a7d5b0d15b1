// Shows the server's OpenAPI document. What comes from the model goes only into text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const jsonOf = (part) => part.content["application/json"];
const typeOf = (schema) => (schema.enum ?? [schema.type].flat()).join(", ");

function call(path, options = {}) {
  const token = byId("token").value;
  return fetch(path, { ...options, headers: token ? { authorization: `Bearer ${token}` } : {} });
}

function fill(id, rows) {
  byId(id).replaceChildren();
  for (const cells of rows) {
    const row = byId(id).insertRow();
    for (const cell of cells) row.insertCell().textContent = cell;
  }
}

function show(api) {
  const predict = api.paths["/predict"].post;
  const request = jsonOf(predict.requestBody);
  const record = request.schema.properties.rows.items.anyOf[0];
  const prediction = jsonOf(predict.responses[200]).schema.properties.predictions.items;
  byId("summary").textContent = api.info.description;
  byId("body").value = JSON.stringify(request.example, null, 2);
  fill("keys", Object.entries(record.properties).map(([name, own]) => [
    name, typeOf(own), own.description + (own.examples ? `, such as ${own.examples.join(", ")}` : ""),
  ]));
  fill("fields", Object.entries(prediction.properties).map(([name, own]) => [
    name, typeOf(own), prediction.required.includes(name) ? "always" : 'with "explain": true',
  ]));
  fill("responses", Object.entries(api.paths).flatMap(([path, methods]) => {
    const [[method, { responses }]] = Object.entries(methods);
    return Object.entries(responses).map(([status, own]) => [`${method.toUpperCase()} ${path}`, status, own.description]);
  }));
}

async function load() {
  const response = await call("openapi.json");
  const found = await response.json();
  byId("login").hidden = response.status !== 401;
  document.querySelector("main").hidden = !response.ok;
  if (response.ok) show(found);
  else byId("summary").textContent = found.error;
}

async function send() {
  const response = await call("predict", { method: "POST", body: byId("body").value });
  byId("answer").textContent = `${response.status}\n${JSON.stringify(await response.json(), null, 2)}`;
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  load().catch((error) => (byId("summary").textContent = error.message));
});
byId("send").addEventListener("click", () => send().catch((error) => (byId("answer").textContent = error.message)));
byId("login").requestSubmit();
