// OpenAI's stream helper with strict tools, and the arguments of each call that it takes for whole.

import OpenAI from "openai";
import { address, replay, run } from "./harness.mjs";

await run(async ({ response, tools }, result) => {
  const client = new OpenAI({ apiKey: "none", baseURL: address, fetch: replay([response]), maxRetries: 0 });
  result.ended = [];
  await client.chat.completions
    .stream({ model: "m", messages: [], tools })
    .on("tool_calls.function.arguments.done", (event) => result.ended.push(event.parsed_arguments))
    .finalChatCompletion();
});
