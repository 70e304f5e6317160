// The AI SDK's own useChat server. Arguments: the listening socket's descriptor, and the model's URL.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { createOpenAI } from "@ai-sdk/openai";
import { convertToModelMessages, streamText } from "ai";

const [descriptor, baseURL] = process.argv.slice(2);
const model = createOpenAI({ baseURL, apiKey: "unused" }).chat("bench");

createServer(async (request, response) => {
  if (request.url === "/usage") {
    const { user, system } = process.cpuUsage();
    response.end(JSON.stringify({ seconds: (user + system) / 1e6, bytes: process.memoryUsage.rss() }));
    return;
  }
  const messages = await convertToModelMessages((await json(request)).messages);
  streamText({ model, messages }).pipeUIMessageStreamToResponse(response);
}).listen({ fd: Number(descriptor) });
