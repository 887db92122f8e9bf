"""Trains a tiny Llama with PaddleNLP's or PaddleFormers' Trainer, and resumes it from halfway.

    simamp run train_llama.py --device a100 -- paddlenlp --device {place}
    simamp run train_llama.py --device a100 --ranks 4 -- paddlenlp --device {place} --pipeline 2

Ranks that tensor, sharding and pipeline parallelism leave over are data-parallel. Every layout
starts from the same weights and sees the same batches, so their losses can be compared.
"""

import argparse
import importlib
import zlib

import numpy as np
import paddle

parser = argparse.ArgumentParser()
parser.add_argument("library", choices=["paddlenlp", "paddleformers"])
parser.add_argument("--device", default="gpu")
parser.add_argument("--dtypes", nargs="+", default=["float16", "bfloat16"])
parser.add_argument("--output", default="out")
for kind in ("tensor", "sharding", "pipeline"):
    parser.add_argument(f"--{kind}", type=int, default=1)
options = parser.parse_args()
trainers = importlib.import_module(f"{options.library}.trainer")
models = importlib.import_module(f"{options.library}.transformers")

STEPS, BATCH, WORDS, LENGTH = 4, 4, 32, 8
# The libraries have different words for the same thing.
TENSOR, PIPELINE, SHARDING = {
    "paddlenlp": ("tensor_parallel_degree", "pipeline_parallel_degree", "sharding_parallel_degree"),
    "paddleformers": (
        "tensor_model_parallel_size",
        "pipeline_model_parallel_size",
        "sharding_parallel_size",
    ),
}[options.library]
RECOMPUTE = {
    "paddlenlp": {"recompute": True},
    "paddleformers": {
        "recompute_granularity": "full",
        "recompute_method": "uniform",
        "recompute_num_layers": 1,
    },
}[options.library]
READERS = paddle.distributed.get_world_size() // (options.tensor * options.pipeline)
FORMATS = {}
if options.library == "paddleformers" and options.sharding < READERS:
    # Its default format needs every rank, but only the first data-parallel copy comes to save.
    FORMATS = {"save_checkpoint_format": None, "load_checkpoint_format": None, "save_to_hf": False}


class Counting(paddle.io.IterableDataset):
    """Each word is followed by the next. Word 0 is for padding."""

    def __iter__(self):
        for index in range(STEPS * BATCH):
            words = np.arange(5 * index, 5 * index + LENGTH + 1) % (WORDS - 1) + 1
            yield {"input_ids": words[:-1], "labels": words[1:]}


class Losses(trainers.TrainerCallback):
    def __init__(self):
        self.values = []

    def on_log(self, args, state, control, logs=None, **others):
        if "loss" in logs:
            self.values.append(logs["loss"])


def initialize(model, tensor_rank):
    """Each weight depends only on its name, and a rank takes its part of it."""
    for name, weight in model.state_dict().items():
        if weight.ndim == 2:
            parts, axis = (options.tensor, weight.split_axis) if is_split(weight) else (1, 0)
            shape = [size * parts if i == axis else size for i, size in enumerate(weight.shape)]
            whole = np.random.RandomState(zlib.crc32(name.encode())).randint(-16, 17, shape) / 128
            part = np.split(whole, parts, axis)[tensor_rank % parts]
            weight.set_value(paddle.to_tensor(part, "float32").astype(weight.dtype))


def is_split(weight):
    return options.tensor > 1 and weight.is_distributed


def train(dtype, output, checkpoint=None):
    """Gives each step's loss, and this rank's final weights."""
    arguments = trainers.TrainingArguments(
        output_dir=output,
        device=options.device,
        do_train=True,
        max_steps=STEPS,
        save_steps=STEPS // 2,
        logging_steps=1,
        learning_rate=0.01,
        per_device_train_batch_size=BATCH // (2 * READERS),
        gradient_accumulation_steps=2,
        fp16=dtype == "float16",
        bf16=dtype == "bfloat16",
        fp16_opt_level="O2",
        amp_master_grad=dtype != "float32",
        scale_loss=1024,
        sharding="stage1" if options.sharding > 1 else "",
        report_to=[],
        disable_tqdm=True,
        **{TENSOR: options.tensor, PIPELINE: options.pipeline, SHARDING: options.sharding},
        **RECOMPUTE,
        **FORMATS,
    )
    trainers.set_seed(arguments.seed)
    config = models.LlamaConfig(
        vocab_size=WORDS,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=LENGTH,
        use_cache=False,
        _attn_implementation="sdpa",  # Or PaddleFormers' pipeline would attend to later words too.
        tie_word_embeddings=False,
        tensor_parallel_rank=arguments.tensor_parallel_rank,
        **{TENSOR: options.tensor, PIPELINE: options.pipeline},
        **RECOMPUTE,
    )
    llama = models.LlamaForCausalLMPipe if options.pipeline > 1 else models.LlamaForCausalLM
    # A checkpoint knows parameters by their generated names, so count them as a new process does.
    with paddle.utils.unique_name.guard():
        model = llama.from_config(config, dtype=dtype)
        initialize(model, arguments.tensor_parallel_rank)
        trainer = trainers.Trainer(
            model=model, args=arguments, train_dataset=Counting(), callbacks=[losses := Losses()]
        )
        trainer.train(resume_from_checkpoint=checkpoint)
    return losses.values, [weight.numpy().tobytes() for weight in model.parameters()]


for dtype in options.dtypes:
    folder = f"{options.output}/{dtype}"
    losses, weights = train(dtype, f"{folder}/unbroken")
    print(f"{dtype} losses: {losses}")
    assert losses[-1] < losses[0]
    resumed = train(dtype, f"{folder}/resumed", f"{folder}/unbroken/checkpoint-{STEPS // 2}")
    assert resumed == (losses[STEPS // 2 :], weights), f"the resumed run differs: {resumed[0]}"
