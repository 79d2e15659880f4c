"""The models on which `fuseproof.check` is measured. They need torch and transformers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch._dynamo
import transformers

VOCABULARY, WIDTH, HEADS, LAYERS, BATCH, TOKENS = 128, 64, 4, 2, 2, 24
SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": WIDTH,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "intermediate_size": 2 * WIDTH,
}
PRETRAINED = {"distilgpt2": "distilbert/distilgpt2", "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct"}
TEXT = "A compiler may reorder, fuse and round as it likes, so long as nobody can tell from what the program returns. "


@dataclass
class Workload:
    function: Callable[..., object]
    calls: list[Any]


def _tokens(length: int = TOKENS) -> torch.Tensor:
    return torch.randint(3, VOCABULARY, (BATCH, length))


def _padding_mask() -> torch.Tensor:
    return (torch.arange(TOKENS) < torch.tensor([[TOKENS], [TOKENS - 5]])).long()


def _llama(dtype: torch.dtype) -> Workload:
    config = transformers.LlamaConfig(**SIZES, num_key_value_heads=2)
    cache = transformers.StaticCache(config=config, max_cache_len=32)
    calls = [{"input_ids": _tokens(length), "past_key_values": cache} for length in (TOKENS, 1)]
    return Workload(transformers.LlamaForCausalLM(config).to(dtype).eval(), calls)


def _gpt2(dtype: torch.dtype) -> Workload:
    config = transformers.GPT2Config(**SIZES, n_positions=32, bos_token_id=0, eos_token_id=0)
    return Workload(transformers.GPT2LMHeadModel(config).to(dtype).eval(), [(_tokens(),)])


def _bert(dtype: torch.dtype) -> Workload:
    model = transformers.BertModel(transformers.BertConfig(**SIZES, max_position_embeddings=32))
    return Workload(model.to(dtype).eval(), [(_tokens(), _padding_mask())])


def _t5(dtype: torch.dtype) -> Workload:
    sizes = {"d_model": WIDTH, "d_kv": WIDTH // HEADS, "d_ff": 2 * WIDTH, "num_layers": LAYERS, "num_heads": HEADS}
    model = transformers.T5ForConditionalGeneration(transformers.T5Config(vocab_size=VOCABULARY, **sizes))
    return Workload(model.to(dtype).eval(), [(_tokens(), _padding_mask(), _tokens(8))])


def _mixtral(dtype: torch.dtype) -> Workload:
    config = transformers.MixtralConfig(**SIZES, num_key_value_heads=2, num_local_experts=4)
    return Workload(transformers.MixtralForCausalLM(config).to(dtype).eval(), [(_tokens(),)])


def _vit(dtype: torch.dtype) -> Workload:
    model = transformers.ViTForImageClassification(transformers.ViTConfig(**SIZES, image_size=32, patch_size=8))
    return Workload(model.to(dtype).eval(), [(torch.randn(BATCH, 3, 32, 32, dtype=dtype),)])


def _resnet(dtype: torch.dtype) -> Workload:
    config = transformers.ResNetConfig(embedding_size=16, hidden_sizes=[16, 32], depths=[2, 2], layer_type="basic")
    model = transformers.ResNetForImageClassification(config)
    return Workload(model.to(dtype).train(), [(torch.randn(8, 3, 64, 64, dtype=dtype),)])


def _whisper(dtype: torch.dtype) -> Workload:
    sides = {"layers": LAYERS, "attention_heads": HEADS, "ffn_dim": 2 * WIDTH}
    config = transformers.WhisperConfig(
        **{f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sides.items()},
        **dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"), 1),
        vocab_size=VOCABULARY,
        d_model=WIDTH,
        num_mel_bins=16,
        max_source_positions=TOKENS,
        max_target_positions=32,
    )
    call = {"input_features": torch.randn(BATCH, 16, 2 * TOKENS, dtype=dtype), "decoder_input_ids": _tokens(8)}
    return Workload(transformers.WhisperForConditionalGeneration(config).to(dtype).eval(), [call])


def _lstm(dtype: torch.dtype) -> Workload:
    # Without this, Dynamo compiles no part of a function that calls an LSTM.
    torch._dynamo.config.allow_rnn = True
    layers = [torch.nn.Embedding(VOCABULARY, WIDTH), torch.nn.LSTM(WIDTH, WIDTH, LAYERS), torch.nn.Linear(WIDTH, 10)]
    embedding, lstm, head = (layer.to(dtype) for layer in layers)

    def tagger(tokens: torch.Tensor) -> object:
        hidden, state = lstm(embedding(tokens))
        return head(hidden).log_softmax(-1), state

    return Workload(tagger, [(_tokens().T,)])


def _adamw(dtype: torch.dtype) -> Workload:
    model = torch.nn.Sequential(torch.nn.Linear(WIDTH, WIDTH), torch.nn.GELU(), torch.nn.Linear(WIDTH, 10)).to(dtype)
    optimiser = torch.optim.AdamW(model.parameters(), foreach=True)

    def step(x: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        optimiser.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(x), labels)
        loss.backward()
        optimiser.step()
        return loss.detach()

    return Workload(step, [(torch.randn(16, WIDTH, dtype=dtype), torch.randint(10, (16,))) for _ in range(2)])


SMALL = {
    "llama": _llama,
    "gpt2": _gpt2,
    "bert": _bert,
    "t5": _t5,
    "mixtral": _mixtral,
    "vit": _vit,
    "resnet": _resnet,
    "whisper": _whisper,
    "lstm": _lstm,
    "adamw": _adamw,
}


def workload(name: str, dtype: torch.dtype, tokens: int = 128) -> Workload:
    """A small model has seeded random weights. A pretrained one is downloaded, and reads that many tokens of text."""
    torch.manual_seed(0)
    if name in SMALL:
        return SMALL[name](dtype)
    model = transformers.AutoModelForCausalLM.from_pretrained(PRETRAINED[name], dtype=dtype)
    text = transformers.AutoTokenizer.from_pretrained(PRETRAINED[name])(TEXT * tokens, return_tensors="pt")
    return Workload(model.eval(), [(text.input_ids[:, :tokens].clone(),)])
