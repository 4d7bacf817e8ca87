"""Make a real model that is small enough to test the protocol with: SmolLM2-135M-Instruct.

    python scripts/tiny_model.py FOLDER

It downloads 260 MB, and leaves model.gguf and Ollama's Modelfile in the folder. It needs gguf and
huggingface_hub, and `pixi run servers` runs it with them. The model is far too small to reason.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import snapshot_download

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The model's own template leaves tools out.
TEMPLATE = r"""{%- for m in messages -%}
{{- '<|im_start|>' + ('user' if m.role == 'tool' else m.role) + '\n' -}}
{%- if m.role == 'tool' -%}{{- '<tool_response>\n' + m.content + '\n</tool_response>' -}}
{%- else -%}{{- m.content or '' -}}{%- endif -%}
{%- if m.role == 'system' and tools -%}{{- '\nTools: ' + (tools | tojson) -}}{%- endif -%}
{%- for c in m.tool_calls or [] -%}
{{- '<tool_call>\n{"name": "' + c.function.name + '", "arguments": ' -}}
{{- c.function.arguments if c.function.arguments is string else c.function.arguments | tojson -}}
{{- '}\n</tool_call>' -}}
{%- endfor -%}
{{- '<|im_end|>\n' -}}
{%- endfor -%}
{%- if add_generation_prompt -%}{{- '<|im_start|>assistant\n' -}}{%- endif -%}"""
# Ollama takes the same template in Go's syntax.
MODELFILE = '''FROM ./model.gguf
PARAMETER num_thread 1
TEMPLATE """{{ range .Messages }}<|im_start|>{{ if eq .Role "tool" }}user
<tool_response>
{{ .Content }}
</tool_response>{{ else }}{{ .Role }}
{{ .Content }}{{ end }}{{ if and (eq .Role "system") $.Tools }}
Tools: {{ json $.Tools }}{{ end }}{{ if .ToolCalls }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
'''


def tensors(path: Path) -> dict[str, np.ndarray]:
    """A safetensors file of bfloat16, which is the upper half of a float32."""
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    found = {}
    for name, about in json.loads(content[8:start]).items():
        if name != "__metadata__":
            low, high = about["data_offsets"]
            halves = np.frombuffer(content[start + low : start + high], "<u2")
            found[name] = (halves.astype("<u4") << 16).view("<f4").reshape(about["shape"])
    return found


def main() -> None:
    folder = Path(sys.argv[1])
    files = ["config.json", "tokenizer.json", "model.safetensors"]
    snapshot_download(MODEL, allow_patterns=files, local_dir=folder)
    config, tokenizer = (json.loads((folder / name).read_text()) for name in files[:2])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

    writer = gguf.GGUFWriter(folder / "model.gguf", "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    vocabulary, special = tokenizer["model"]["vocab"], {t["id"] for t in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    kinds = (gguf.TokenType.NORMAL, gguf.TokenType.CONTROL)
    writer.add_token_types([kinds[n in special] for n in range(len(vocabulary))])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(TEMPLATE)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, values in tensors(folder / files[2]).items():
        if count := heads.get(name.split(".")[-2]):  # llama.cpp pairs rotary rows differently.
            values = (
                values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
            )
        kind = gguf.GGMLQuantizationType["Q8_0" if values.ndim == 2 else "F32"]
        known = names.get_name(name, try_suffixes=[".weight"])
        writer.add_tensor(known, gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    (folder / "Modelfile").write_text(MODELFILE)
    (folder / files[2]).unlink()


if __name__ == "__main__":
    main()
