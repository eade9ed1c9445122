# GPU counts assume 80 GB cards; `mem_mb` is the host's memory. Both are estimates.
# `runtime` is about twice what `check` expects for a paper's jobs. A job that runs out of time resumes from the store.
_small: &small {gpus: 1, mem_mb: 32000, runtime: 60}
_medium: &medium {gpus: 1, mem_mb: 64000, runtime: 120}
_large: &large {gpus: 2, mem_mb: 192000, runtime: 180}
_large_4bit: &large_4bit {gpus: 1, mem_mb: 96000, runtime: 240}

# Jang et al. (2024)
gpt-neo-2.7b: {title: GPT-Neo 2.7B, source: EleutherAI/gpt-neo-2.7B, family: GPT, billions: 2.7, resources: *small}
gpt-j-6b: {title: GPT-J 6B, source: EleutherAI/gpt-j-6b, family: GPT, billions: 6, resources: *small}
gpt-neox-20b: {title: GPT-NeoX 20B, source: EleutherAI/gpt-neox-20b, family: GPT, billions: 20, resources: *medium}
opt-2.7b: {title: OPT 2.7B, source: facebook/opt-2.7b, family: OPT, billions: 2.7, resources: *small}
opt-6.7b: {title: OPT 6.7B, source: facebook/opt-6.7b, family: OPT, billions: 6.7, resources: *small}
opt-13b: {title: OPT 13B, source: facebook/opt-13b, family: OPT, billions: 13, resources: *medium}
opt-66b: {title: OPT 66B, source: facebook/opt-66b, family: OPT, billions: 66, resources: *large}
llama2-7b: {title: Llama 2 7B, source: meta-llama/Llama-2-7b-hf, family: Llama 2, billions: 7, resources: *small}
llama2-13b: {title: Llama 2 13B, source: meta-llama/Llama-2-13b-hf, family: Llama 2, billions: 13, resources: *medium}
llama2-70b: {title: Llama 2 70B, source: meta-llama/Llama-2-70b-hf, family: Llama 2, billions: 70, resources: *large}
llama2-chat-7b: &chat_7b {title: Llama 2 Chat 7B, source: meta-llama/Llama-2-7b-chat-hf, family: Llama 2 Chat, billions: 7, resources: *small}
llama2-chat-13b: {title: Llama 2 Chat 13B, source: meta-llama/Llama-2-13b-chat-hf, family: Llama 2 Chat, billions: 13, resources: *medium}
llama2-chat-70b: &chat_70b {title: Llama 2 Chat 70B, source: meta-llama/Llama-2-70b-chat-hf, family: Llama 2 Chat, billions: 70, resources: *large}

# Chochlakis et al. (2025)
llama2-chat-7b-4bit: {<<: *chat_7b, title: Llama 2 Chat 7B (4-bit), quantization: 4bit}
llama2-chat-70b-4bit: {<<: *chat_70b, title: Llama 2 Chat 70B (4-bit), quantization: 4bit, resources: *large_4bit}
llama3-instruct-8b: &llama3_8b
  {title: Llama 3 Instruct 8B, source: meta-llama/Meta-Llama-3-8B-Instruct, family: Llama 3 Instruct, billions: 8, resources: *small}
llama3-instruct-8b-8bit: {<<: *llama3_8b, title: Llama 3 Instruct 8B (8-bit), quantization: 8bit}
llama3-instruct-8b-4bit: {<<: *llama3_8b, title: Llama 3 Instruct 8B (4-bit), quantization: 4bit}
llama3-instruct-70b-4bit:
  {<<: *llama3_8b, title: Llama 3 Instruct 70B (4-bit), source: meta-llama/Meta-Llama-3-70B-Instruct, billions: 70, quantization: 4bit, resources: *large_4bit}
# OpenAI's announced shutdown dates are 2026-10-23 for the first and 2027-01-14 for the second.
gpt-3.5-turbo: {title: GPT-3.5 Turbo, source: gpt-3.5-turbo-0125, family: OpenAI, api: {endpoint: chat}}
gpt-4o-mini: {title: GPT-4o mini, source: gpt-4o-mini-2024-07-18, family: OpenAI, api: {endpoint: chat}}

# Current open models
qwen3-base-1.7b: {title: Qwen3 Base 1.7B, source: Qwen/Qwen3-1.7B-Base, family: Qwen3 Base, billions: 1.7, resources: *small}
qwen3-base-8b: {title: Qwen3 Base 8B, source: Qwen/Qwen3-8B-Base, family: Qwen3 Base, billions: 8, resources: *small}
qwen3-1.7b: {title: Qwen3 1.7B, source: Qwen/Qwen3-1.7B, family: Qwen3, billions: 1.7, resources: *small}
qwen3-8b: {title: Qwen3 8B, source: Qwen/Qwen3-8B, family: Qwen3, billions: 8, resources: *small}
qwen3-32b: {title: Qwen3 32B, source: Qwen/Qwen3-32B, family: Qwen3, billions: 32, resources: *medium}
llama3.1-8b: {title: Llama 3.1 8B, source: meta-llama/Llama-3.1-8B, family: Llama 3.1, billions: 8, resources: *small}
llama3.1-70b: {title: Llama 3.1 70B, source: meta-llama/Llama-3.1-70B, family: Llama 3.1, billions: 70, resources: *large}
llama3.1-instruct-8b: {title: Llama 3.1 Instruct 8B, source: meta-llama/Llama-3.1-8B-Instruct, family: Llama 3.1 Instruct, billions: 8, resources: *small}
llama3.1-instruct-70b: {title: Llama 3.1 Instruct 70B, source: meta-llama/Llama-3.1-70B-Instruct, family: Llama 3.1 Instruct, billions: 70, resources: *large}
llama3.2-1b: {title: Llama 3.2 1B, source: meta-llama/Llama-3.2-1B, family: Llama 3.2, billions: 1, resources: *small}
llama3.2-3b: {title: Llama 3.2 3B, source: meta-llama/Llama-3.2-3B, family: Llama 3.2, billions: 3, resources: *small}
llama3.2-instruct-1b: {title: Llama 3.2 Instruct 1B, source: meta-llama/Llama-3.2-1B-Instruct, family: Llama 3.2 Instruct, billions: 1, resources: *small}
llama3.2-instruct-3b: {title: Llama 3.2 Instruct 3B, source: meta-llama/Llama-3.2-3B-Instruct, family: Llama 3.2 Instruct, billions: 3, resources: *small}
gemma3-1b: {title: Gemma 3 1B, source: google/gemma-3-1b-pt, family: Gemma 3, billions: 1, resources: *small}
gemma3-4b: {title: Gemma 3 4B, source: google/gemma-3-4b-pt, family: Gemma 3, billions: 4, resources: *small}
gemma3-12b: {title: Gemma 3 12B, source: google/gemma-3-12b-pt, family: Gemma 3, billions: 12, resources: *medium}
gemma3-27b: {title: Gemma 3 27B, source: google/gemma-3-27b-pt, family: Gemma 3, billions: 27, resources: *medium}
gemma3-instruct-1b: {title: Gemma 3 Instruct 1B, source: google/gemma-3-1b-it, family: Gemma 3 Instruct, billions: 1, resources: *small}
gemma3-instruct-4b: {title: Gemma 3 Instruct 4B, source: google/gemma-3-4b-it, family: Gemma 3 Instruct, billions: 4, resources: *small}
gemma3-instruct-12b: {title: Gemma 3 Instruct 12B, source: google/gemma-3-12b-it, family: Gemma 3 Instruct, billions: 12, resources: *medium}
gemma3-instruct-27b: {title: Gemma 3 Instruct 27B, source: google/gemma-3-27b-it, family: Gemma 3 Instruct, billions: 27, resources: *medium}
gemma4-31b: {title: Gemma 4 31B, source: google/gemma-4-31B, family: Gemma 4, billions: 31, resources: *medium}
gemma4-instruct-31b: {title: Gemma 4 Instruct 31B, source: google/gemma-4-31B-it, family: Gemma 4 Instruct, billions: 31, resources: *medium}
mistral-7b: {title: Mistral 7B, source: mistralai/Mistral-7B-v0.3, family: Mistral, billions: 7, resources: *small}
mistral-instruct-7b: {title: Mistral Instruct 7B, source: mistralai/Mistral-7B-Instruct-v0.3, family: Mistral Instruct, billions: 7, resources: *small}
ministral3-instruct-3b: {title: Ministral 3 Instruct 3B, source: mistralai/Ministral-3-3B-Instruct-2512, family: Ministral 3 Instruct, billions: 3, resources: *small}
olmo2-7b: {title: OLMo 2 7B, source: allenai/OLMo-2-1124-7B, family: OLMo 2, billions: 7, resources: *small}
olmo2-13b: {title: OLMo 2 13B, source: allenai/OLMo-2-1124-13B, family: OLMo 2, billions: 13, resources: *medium}
olmo2-instruct-7b: {title: OLMo 2 Instruct 7B, source: allenai/OLMo-2-1124-7B-Instruct, family: OLMo 2 Instruct, billions: 7, resources: *small}
olmo2-instruct-13b: {title: OLMo 2 Instruct 13B, source: allenai/OLMo-2-1124-13B-Instruct, family: OLMo 2 Instruct, billions: 13, resources: *medium}

# Current hosted models. OpenAI's gives log-probabilities only without reasoning, and then at most five.
gpt-5.4-mini:
  {title: GPT-5.4 mini, source: gpt-5.4-mini-2026-03-17, family: OpenAI, api: {top_logprobs: 5, parameters: {reasoning_effort: none}}}
claude-haiku-4.5:
  title: Claude Haiku 4.5
  source: claude-haiku-4-5-20251001
  family: Claude
  api: {base_url: "https://api.anthropic.com/v1", key_variable: ANTHROPIC_API_KEY, scoring: none}

# Small enough for a CPU
smollm2-135m: {title: SmolLM2 135M, source: HuggingFaceTB/SmolLM2-135M, family: SmolLM2, billions: 0.135}
smollm2-135m-instruct: {title: SmolLM2 135M Instruct, source: HuggingFaceTB/SmolLM2-135M-Instruct, family: SmolLM2 Instruct, billions: 0.135}
smollm2-360m-instruct: {title: SmolLM2 360M Instruct, source: HuggingFaceTB/SmolLM2-360M-Instruct, family: SmolLM2 Instruct, billions: 0.36}
smollm2-1.7b-instruct: {title: SmolLM2 1.7B Instruct, source: HuggingFaceTB/SmolLM2-1.7B-Instruct, family: SmolLM2 Instruct, billions: 1.7}
pythia-70m: {title: Pythia 70M, source: EleutherAI/pythia-70m, family: Pythia, billions: 0.07}
pythia-160m: {title: Pythia 160M, source: EleutherAI/pythia-160m, family: Pythia, billions: 0.16}
gpt2: {title: GPT-2, source: openai-community/gpt2, family: GPT, billions: 0.124}
gpt-neo-125m: {title: GPT-Neo 125M, source: EleutherAI/gpt-neo-125m, family: GPT, billions: 0.125}
