#!/usr/bin/env bash
# Runs Ollama and llama.cpp on loopback for the live tests, both serving one tiny model.
#
#   eval "$(tests/live/servers.sh start)"   # installs on first use (2 GB), and sets the variables
#   pytest -m live tests/live
#   tests/live/servers.sh stop
#
# Needs micromamba, curl and python3. OLLAMA_PORT, LLAMA_PORT and LIVE_DIR override the defaults.
set -euo pipefail

repository=$(cd "$(dirname "$0")/../.." && pwd)
ollama_address=127.0.0.1:${OLLAMA_PORT:-18434}
llama_address=127.0.0.1:${LLAMA_PORT:-18080}
mkdir -p "${LIVE_DIR:=$repository/.cache/live}"
cd "$LIVE_DIR"

ollama=$PWD/ollama/bin/ollama
llama=$PWD/llama/bin/llama-server
export OLLAMA_HOST=$ollama_address OLLAMA_NO_CLOUD=1 OMP_NUM_THREADS=1

install() {
  [[ -e installed ]] && return
  # Ollama crashes if it shares an environment with llama.cpp.
  micromamba create --yes --quiet --prefix ./ollama --channel conda-forge 'ollama=0.24.0=cpu*'
  micromamba create --yes --quiet --prefix ./llama --channel conda-forge 'llama.cpp=9222=cpu*'
  python3 -m venv hub
  hub/bin/pip install --quiet huggingface_hub==2.9.0
  hub/bin/hf download HuggingFaceTB/SmolLM2-135M-Instruct --local-dir weights \
    --include model.safetensors --include '*.json'
  touch installed
}

# The model's own template has no tool calls. Each server learns the form of a call from these.
write_templates() {
  cat >Modelfile <<'END'
FROM ./weights
PARAMETER num_thread 1
TEMPLATE """
{{- if .Tools }}{{/* Ollama accepts tools only if the template mentions them. */}}{{ end }}
{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}
{{- if .ToolCalls }}
  {{- range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
  {{- end }}
{{- end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
END
  # The same model, with a last message of the assistant's left open, so that it is continued.
  cat >Modelfile.open <<'END'
FROM smol
TEMPLATE """
{{- range $index, $message := .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}
{{- $is_last := eq (len (slice $.Messages $index)) 1 }}
{{- if not $is_last }}<|im_end|>
{{ else if ne .Role "assistant" }}<|im_end|>
<|im_start|>assistant
{{ end }}
{{- end }}"""
END
  cat >chat.jinja <<'END'
{%- for message in messages -%}
  {{- '<|im_start|>' + message.role + '\n' + (message.content or '') -}}
  {%- for call in message.tool_calls or [] -%}
    {{- '<tool_call>{"name": "' + call.function.name + '", "arguments": ' -}}
    {{- call.function.arguments | tojson -}}
    {{- '}</tool_call>' -}}
  {%- endfor -%}
  {{- '<|im_end|>\n' -}}
{%- endfor -%}
{%- if add_generation_prompt -%}{{- '<|im_start|>assistant\n' -}}{%- endif -%}
END
}

# launch NAME URL COMMAND...: runs the command in the background until the URL answers.
launch() {
  local name=$1 url=$2
  shift 2
  if curl --silent --output /dev/null "$url"; then
    echo "Something already answers at $url. Stop it, or choose another port."
    return 1
  fi
  HOME=$PWD "$@" </dev/null &>"$name.log" &
  echo $! >"$name.pid"
  if ! curl --silent --fail --output /dev/null --retry 60 --retry-delay 1 --retry-all-errors "$url"
  then
    echo "$name did not start. See $PWD/$name.log."
    return 1
  fi
}

start() {
  install
  write_templates
  launch ollama "http://$ollama_address" "$ollama" serve
  HOME=$PWD "$ollama" create smol --quantize q8_0 &>create.log || { cat create.log; return 1; }
  HOME=$PWD "$ollama" create smol-open --file Modelfile.open &>create.log \
    || { cat create.log; return 1; }
  model_file=$(HOME=$PWD "$ollama" show smol --modelfile | awk '$1 == "FROM" { print substr($0, 6) }')
  launch llama "http://$llama_address/health" "$llama" --model "$model_file" --alias smol \
    --host "${llama_address%:*}" --port "${llama_address#*:}" --chat-template-file chat.jinja \
    --threads 1 --parallel 1 --ctx-size 2048 --offline --no-ui
}

stop() {
  local name pid
  for name in ollama llama; do
    [[ -e $name.pid ]] || continue
    pid=$(<"$name.pid")
    # After a reboot, the number may belong to another program.
    if [[ $(ps -o args= -p "$pid") == "$PWD/$name/"* ]]; then kill "$pid"; fi
    rm "$name.pid"
  done
}

case ${1:-} in
  start)
    start >&2
    printf 'export STREAMFOLD_LIVE_%s=%q\n' \
      OLLAMA "http://$ollama_address" LLAMA "http://$llama_address" \
      LLAMA_BINARY "$llama" MODEL_FILE "$model_file"
    ;;
  stop) stop ;;
  *)
    echo "usage: $0 start|stop" >&2
    exit 2
    ;;
esac
