"""A tiny data set and a config for PaddleOCR's CRNN."""

import yaml

from tests.suites.projects import write_config, write_samples

WORDS = ["half", "loss", "scale", "fp16"]
NO_HALF_GRADIENT_ON_XPU2 = ["depthwise_conv2d", "hard_sigmoid"]


def text_recognition(root):
    """The checkout's own rec_icdar15_train.yml, with `use_amp`. Gives the trainer's arguments."""
    write_samples(root / "tiny_rec", lambda index, box: WORDS[index], "\t")
    config = yaml.safe_load((root / "configs/rec/rec_icdar15_train.yml").read_text())
    for part in ("Train", "Eval"):
        data = {"data_dir": "tiny_rec", "label_file_list": ["tiny_rec/list.txt"]}
        config[part]["dataset"] |= data
        config[part]["loader"]["batch_size_per_card"] = 2
    config["Global"] |= {
        "use_amp": True, "scale_loss": 128.0, "epoch_num": 1, "eval_batch_step": [0, 2],
        "print_batch_step": 1,
    }  # fmt: skip
    for place in ("gpu", "xpu"):
        config["Global"]["amp_custom_black_list"] = NO_HALF_GRADIENT_ON_XPU2 * (place == "xpu")
        config["Global"] |= {"use_gpu": place == "gpu", "use_xpu": place == "xpu"}
        write_config(root / f"tiny_rec_{place}.yml", config)
    return ["-c", "tiny_rec_{place}.yml", "-o", "Global.save_model_dir=out/rec/{device}"]
