import { applyPatch, readEvents } from "./relay.js";

const COLUMNS = ["name", "amount", "unit", "note"];
const form = document.querySelector("#ask");
const button = form.querySelector("button");
const table = document.querySelector("tbody");
const status = document.querySelector("#status");

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  button.disabled = true;
  try {
    await fillIn(form.elements.dish.value);
  } catch (error) {
    setStatus("invalid", `No complete answer: ${error.message}`);
  } finally {
    button.disabled = false;
  }
});

async function fillIn(dish) {
  let recipe;
  const finished = new Map(); // From a row's index to its error, or null.
  draw(recipe, finished);
  setStatus("writing", "Writing…");

  const headers = { "x-requested-with": "live-form" };
  const response = await fetch("recipe", { method: "POST", headers, body: dish });
  if (!response.ok) throw new Error(await response.text());

  for await (const [name, data] of readEvents(response)) {
    if (name === "patch") {
      recipe = applyPatch(recipe, data.operations);
    } else if (name === "item") {
      finished.set(data.path.at(-1), data.error);
    } else if (name === "reset") {
      recipe = undefined;
      finished.clear();
    } else if (name === "done") {
      draw(data.valid ? data.value : recipe, finished);
      setStatus(data.valid ? "valid" : "invalid", data.valid ? "Valid" : data.error);
      return;
    }
    draw(recipe, finished);
  }
  throw new Error("the connection closed");
}

// A preview is not validated, so any part of it may be missing or of another type.
function draw(recipe, finished) {
  for (const field of document.querySelectorAll("output")) setText(field, recipe?.[field.name]);

  const ingredients = Array.isArray(recipe?.ingredients) ? recipe.ingredients : [];
  while (table.rows.length > ingredients.length) table.deleteRow(-1);
  ingredients.forEach((ingredient, index) => {
    const row = table.rows[index] ?? table.insertRow();
    const error = finished.get(index);
    const [state, mark] = error === undefined ? ["open", ""] : error ? ["invalid", "✕"] : ["valid", "✓"];
    row.dataset.state = state;
    row.title = error ?? "";
    [mark, ...COLUMNS.map((column) => ingredient?.[column])].forEach((value, at) => {
      setText(row.cells[at] ?? row.insertCell(), value);
    });
  });
}

function setStatus(state, text) {
  status.dataset.state = state;
  setText(status, text);
}

// The only way that the model's text reaches the page, and never as markup.
function setText(element, value) {
  const text = typeof value === "string" ? value : (JSON.stringify(value) ?? "");
  if (element.textContent !== text) element.textContent = text;
}

setText(document.querySelector("#source"), await (await fetch("source")).text());
button.disabled = false;
