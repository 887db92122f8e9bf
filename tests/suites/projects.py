"""Tiny data sets and configs for three model suites. Each function gives its trainer's arguments.

Images are written as PNG from simamp's random stream, so they decode alike everywhere.
"""

import json

import numpy as np
import yaml
from PIL import Image

from simamp.arithmetic.random import Stream

SIZE = 64
SAMPLES = 4
NO_HALF_GRADIENT_ON_XPU2 = ["conv2d_transpose", "depthwise_conv2d", "exp", "hard_sigmoid"]
NORMALIZE = {"scale": "1.0/255.0", "mean": [0.5] * 3, "std": [0.25] * 3, "order": ""}


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.astype(np.uint8)).save(path)


def write_samples(folder, label, separator=" "):
    """Images with a bright box on noise, and a list of them with `label(index, box)`."""
    lines = []
    for index in range(SAMPLES):
        top, left = 8 + 4 * index, 6 + 2 * index
        pixels = Stream(1, index).integers((SIZE, SIZE, 3), 0, 128)
        pixels[top : top + 24, left : left + 44] += 127
        save(folder / f"{index}.png", pixels)
        lines.append(f"{index}.png{separator}{label(index, (top, left, top + 24, left + 44))}\n")
    (folder / "list.txt").write_text("".join(lines))


def write_config(path, config):
    path.write_text(yaml.safe_dump(config))


def classification(root):
    """ResNet18 under the settings of ResNet50_amp_O1.yaml."""
    write_samples(root / "tiny", lambda index, box: index % 5)

    def loader(*transforms, shuffle):
        decode = {"DecodeImage": {"to_rgb": True, "channel_first": False}}
        return {
            "dataset": {
                "name": "ImageNetDataset",
                "image_root": "tiny",
                "cls_label_path": "tiny/list.txt",
                "transform_ops": [decode, *transforms, {"NormalizeImage": NORMALIZE}],
            },
            "sampler": {
                "name": "DistributedBatchSampler", "batch_size": 2, "drop_last": False,
                "shuffle": shuffle,
            },
            "loader": {"num_workers": 4, "use_shared_memory": True},
        }  # fmt: skip

    both = ("Train", "Eval")
    config = {
        "Global": {
            "checkpoints": None, "pretrained_model": None, "output_dir": "output", "device": "gpu",
            "save_interval": 1, "eval_during_train": True, "eval_interval": 1, "epochs": 1,
            "print_batch_step": 1, "use_visualdl": False, "image_shape": [3, 32, 32],
        },
        "AMP": {
            "use_amp": True, "use_fp16_test": False, "scale_loss": 128.0, "level": "O1",
            "use_dynamic_loss_scaling": True, "use_promote": False,
        },
        "Arch": {"name": "ResNet18", "class_num": 5},
        "Loss": {part: [{"CELoss": {"weight": 1.0}}] for part in both},
        "Metric": {part: [{"TopkAcc": {"topk": [1, 5]}}] for part in both},
        "Optimizer": {
            "name": "Momentum", "momentum": 0.9, "multi_precision": True,
            "lr": {"name": "Piecewise", "decay_epochs": [30], "values": [0.001, 0.0001]},
            "regularizer": {"name": "L2", "coeff": 0.0001},
        },
        "DataLoader": {
            "Train": loader(
                {"RandCropImage": {"size": 48}}, {"RandFlipImage": {"flip_code": 1}}, shuffle=True
            ),
            "Eval": loader({"CropImage": {"size": 48}}, shuffle=False),
        },
    }  # fmt: skip
    write_config(root / "tiny.yaml", config)
    return [
        "-c",
        "tiny.yaml",
        "-o",
        "Global.device={place}",
        "-o",
        "Global.output_dir=out/{device}",
    ]


def segmentation(root, min_kept=500):
    """PP-LiteSeg in float16."""

    def mask(index, box):
        labels = np.zeros((SIZE, SIZE))
        labels[box[0] : box[2], box[1] : box[3]] = 1
        save(root / "tiny" / f"{index}_mask.png", labels)
        return f"{index}_mask.png"

    write_samples(root / "tiny", mask)

    def dataset(mode, *transforms):
        return {
            "type": "Dataset", "dataset_root": "tiny", f"{mode}_path": "tiny/list.txt",
            "num_classes": 2, "mode": mode,
            "transforms": [{"type": name} for name in (*transforms, "Normalize")],
        }  # fmt: skip

    loss = {"type": "OhemCrossEntropyLoss", "min_kept": min_kept}
    config = {
        "batch_size": 2,
        "iters": 6,  # The trainer's loss scale must settle before any update.
        "train_dataset": dataset("train", "RandomHorizontalFlip", "RandomDistort"),
        "val_dataset": dataset("val"),
        "optimizer": {"type": "SGD", "momentum": 0.9, "weight_decay": 5e-4},
        "lr_scheduler": {"type": "PolynomialDecay", "learning_rate": 0.005, "end_lr": 0},
        "loss": {"types": [loss] * 3, "coef": [1] * 3},
        "model": {
            "type": "PPLiteSeg", "backbone": {"type": "STDC1", "pretrained": None},
            "arm_out_chs": [32, 64, 128], "seg_head_inter_chs": [32, 64, 64],
        },
    }  # fmt: skip
    write_config(root / "tiny_gpu.yml", config)
    # The default attention takes a maximum, whose float16 gradient an XPU2 has no kernel for.
    config["model"]["arm_type"] = "UAFM_SpAtten_S"
    write_config(root / "tiny_xpu.yml", config)
    options = "--config tiny_{place}.yml --precision fp16 --do_eval --save_interval 6 --log_iters 1"
    return [*options.split(), "--device", "{place}", "--save_dir", "out/{device}"]


def text_detection(root):
    """The checkout's own det_mv3_db.yml, on small images, with `use_amp`."""

    def outline(index, box):
        top, left, bottom, right = box
        points = [[left, top], [right, top], [right, bottom], [left, bottom]]
        return json.dumps([{"transcription": "text", "points": points}])

    write_samples(root / "tiny", outline, "\t")
    config = yaml.safe_load((root / "configs/det/det_mv3_db.yml").read_text())
    for part in ("Train", "Eval"):
        config[part]["dataset"] |= {"data_dir": "tiny", "label_file_list": ["tiny/list.txt"]}
        for transform in config[part]["dataset"]["transforms"]:
            transform.get("EastRandomCropData", {})["size"] = [SIZE, SIZE]
            transform.get("DetResizeForTest", {})["image_shape"] = [SIZE, SIZE]
    config["Train"]["loader"]["batch_size_per_card"] = 2
    config["Global"] |= {
        "use_amp": True, "scale_loss": 128.0, "epoch_num": 1, "eval_batch_step": [0, 2],
        "pretrained_model": None, "print_batch_step": 1,
    }  # fmt: skip
    for place in ("gpu", "xpu"):
        # On any card, the head's `exp` overflows in float16, and every step would be skipped.
        kept_wide = NO_HALF_GRADIENT_ON_XPU2 if place == "xpu" else ["exp"]
        config["Global"]["amp_custom_black_list"] = kept_wide
        config["Global"] |= {"use_gpu": place == "gpu", "use_xpu": place == "xpu"}
        write_config(root / f"tiny_{place}.yml", config)
    return ["-c", "tiny_{place}.yml", "-o", "Global.save_model_dir=out/{device}"]
