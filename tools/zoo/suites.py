"""Each suite's architectures, from its own registry or configs.

A suite yields, for each architecture, its name and the ways to build it, cheapest first. A way
gives a model and a function that runs it. They are imported once `paddle` means the right thing.
"""

import copy
import inspect
import json
import re
import tempfile
from collections import defaultdict
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import paddle

SIDES = (32, 64, 128, 224, 256)


def pixels(*shape):
    return paddle.to_tensor(np.random.default_rng(0).standard_normal(shape, np.float32))


def on_images(build, side):
    model = build()
    return model, lambda: model(pixels(2 if side < 224 else 1, 3, side, side))


def edited(config, edit):
    """A copy, with `edit(key, value)` applied to every entry at every depth."""
    if isinstance(config, dict):
        config = copy.copy(config)
        for key, value in list(config.items()):
            config[key] = edit(key, edited(value, edit))
    return [edited(item, edit) for item in config] if isinstance(config, list) else config


def first_of_each_module(namespace, names):
    """Registries list the variants of a family together, the smallest first as a rule."""
    families = defaultdict(list)
    for name in names:
        families[getattr(namespace, name).__module__].append(name)
    return [min(family, key=lambda name: not _SMALL.search(name)) for family in families.values()]


_SMALL = re.compile(r"x0_25|_small$|tiny|_XXS$", re.IGNORECASE)


def vision(root):
    models = paddle.vision.models
    functions = [name for name in models.__all__ if inspect.isfunction(getattr(models, name))]
    for name in first_of_each_module(models, functions):
        build = partial(getattr(models, name), num_classes=10)
        yield name, [partial(on_images, build, side) for side in SIDES]


def clas(root):
    from ppcls.arch import backbone
    from ppcls.utils.logger import init_logger

    init_logger()

    def sized(build, side):
        return on_images(partial(build, img_size=side), side)

    imports = re.findall(r"^from \.\w+\.\w+ import (.*)", inspect.getsource(backbone), re.MULTILINE)
    names = [name for line in imports for name in re.findall(r"\w+", line) if "BaseNet" not in name]
    for name in first_of_each_module(backbone, names):
        build = partial(getattr(backbone, name), class_num=10)
        plain = [partial(on_images, build, side) for side in SIDES]
        has_size = "img_size" in inspect.getsource(inspect.getmodule(build.func))
        yield name, [partial(sized, build, side) for side in (32, 64) if has_size] + plain


def seg(root):
    from paddleseg.cvlibs import Config, SegBuilder

    def smaller(key, value):
        if key == "type" and re.fullmatch(r"ResNet\d+_vd", value):
            return "ResNet18_vd"
        return "HRNet_W18_Small_V1" if key == "type" and value.startswith("HRNet_W") else value

    def build(path, edit):
        config = Config(str(path))
        model = edited(config.dic["model"], lambda k, v: None if "pretrain" in k else edit(k, v))
        return SegBuilder(config).build_component({"num_classes": 4} | model)

    found = {}
    for path in sorted(root.glob("configs/[a-z]*/*.yml"), key=_by_size):
        if match := re.search(r"^model:\s*\n\s+type: *(\w+)", path.read_text(), re.MULTILINE):
            found.setdefault(match[1], path)
    for name, path in found.items():
        builds = [partial(build, path, edit) for edit in (smaller, lambda key, value: value)]
        yield name, [partial(on_images, build, side) for build in builds for side in (32, 64, 128)]


def _by_size(path):
    is_small = re.search(r"tiny|small|_[st]_|b0|r18|resnet18|mv3|mobile|lcnet|nano", path.name)
    return not is_small or "swin" in path.name, len(path.name), path


def ocr(root):
    import yaml

    import tools

    tools.__path__ = [*tools.__path__, str(root / "tools")]  # It imports a package of that name.
    found = {}
    for path in sorted(root.glob("configs/*/**/*.yml"), key=_by_size):
        config = yaml.load(path.read_text(), yaml.Loader)
        parts = config.get("Architecture", {})
        if parts.get("model_type") in ("det", "rec", "cls", "e2e") and "Backbone" in parts:
            found.setdefault(f"{parts['model_type']}_{parts['algorithm']}", config)
    for name, config in found.items():
        config = edited(config, lambda k, v: None if "pretrained" in k else v)
        config["Global"]["character_dict_path"] = None  # Digits and letters.
        yield name, [partial(_recognizer if name.startswith("rec") else _text_detector, config)]


def _text_detector(config):
    from ppocr.modeling.architectures import build_model

    return on_images(partial(build_model, config["Architecture"]), 64)


def _recognizer(config):
    """With the suite's own transforms, label encoding and loss."""
    import cv2
    from ppocr.data.imaug import create_operators, transform
    from ppocr.losses import build_loss
    from ppocr.modeling.architectures import build_model
    from ppocr.postprocess import build_post_process

    classes = len(build_post_process(config["PostProcess"], config["Global"]).character)
    head = config["Architecture"]["Head"]
    head["out_channels"] = classes
    if head["name"] == "MultiHead":
        extra = {"CTCLabelDecode": 0, "SARLabelDecode": 2, "NRTRLabelDecode": 3}
        head["out_channels_list"] = {name: classes + more for name, more in extra.items()}
        config["Loss"] = edited(
            config["Loss"], lambda k, v: {"ignore_index": classes + 1} if k == "SARLoss" else v
        )
    if config["PostProcess"]["name"] == "SARLabelDecode":
        config["Loss"]["ignore_index"] = classes - 1
    steps = [
        step for step in config["Train"]["dataset"]["transforms"] if "Aug" not in next(iter(step))
    ]
    if "sampler" in config["Train"]:  # It would have resized the images.
        steps.insert(-1, {"RecResizeImg": {"image_shape": [3, 48, 320]}})
    image = np.random.default_rng(0).integers(0, 256, (32, 100, 3), np.uint8)
    sample = {"image": cv2.imencode(".png", image)[1].tobytes(), "label": "ab1"}
    fields = transform(sample, create_operators(steps, config["Global"]))
    batch = [paddle.to_tensor(np.stack([field])) for field in fields]
    model, loss = build_model(config["Architecture"]), build_loss(config["Loss"])

    def run():
        return loss(_in_float32(model(batch[0], data=labels)), batch)["loss"]

    labels = None if head["name"] == "AttentionHead" else batch[1:]
    return model, run


def _in_float32(outputs):
    if isinstance(outputs, dict):
        return {key: _in_float32(value) for key, value in outputs.items()}
    if isinstance(outputs, list | tuple):
        return [_in_float32(value) for value in outputs]
    is_half = isinstance(outputs, paddle.Tensor) and outputs.dtype == paddle.float16
    return outputs.astype("float32") if is_half else outputs


_DETECTORS = [
    "cascade_rcnn",
    "centernet",
    "deformable_detr",
    "detr",
    "dino",
    "faster_rcnn",
    "fcos",
    "gfl",
    "mask_rcnn",
    "picodet",
    "ppyolo",
    "ppyoloe",
    "retinanet",
    "rtdetr",
    "rtdetrv2",
    "solov2",
    "sparse_rcnn",
    "ssd",
    "tood",
    "ttfnet",
    "yolof",
    "yolov3",
    "yolox",
]


_LIGHTER = {
    "pretrained": None,
    "num_queries": 10,
    "num_proposals": 10,
    "num_denoising": 4,
    "batch_size_per_im": 8,
    "num_encoder_layers": 1,
    "num_decoder_layers": 2,
}


def det(root):
    import ppdet.engine  # noqa: F401  It fills the registry.

    for name in _DETECTORS:
        paths = sorted(root.glob(f"configs/{name}/*coco*.yml"), key=_by_size)
        yield name, [partial(_detector, paths[0], side) for side in (64, 128, 192, 384)]


def _detector(path, side):
    """With the suite's own reader, target assignment and loss."""
    from ppdet.core.workspace import create, load_config
    from ppdet.data.source import COCODataSet

    def smaller(key, value):
        if (
            re.fullmatch(r"(target|input|min|max)_size|input_(dim|h|w)|short_side_sizes", key)
            and value
        ):
            is_pair = isinstance(value, list) and np.shape(value) != (len(value),)
            return np.full_like(value[:1] if is_pair else value, side).tolist()
        return {"batch_size": 1, "shuffle": False, "use_shared_memory": False}.get(key, value)

    config = load_config(str(path))
    config["TrainReader"].update(edited(dict(config["TrainReader"]), smaller))
    for part in config.values():
        if isinstance(part, dict):
            part.update(edited(dict(part), _LIGHTER.get))
    if config["ResNet"].get("depth", 0) > 18 and config["ResNet"].get("num_stages") != 3:
        config["ResNet"]["depth"] = 18
    with tempfile.TemporaryDirectory() as folder:
        _write_coco(Path(folder), side)
        fields = config["TrainDataset"]["data_fields"]
        fields = [*fields, "gt_poly"] if re.search("mask|solo", path.name) else fields
        data = COCODataSet(folder, "", "coco.json", data_fields=fields)
        batch = next(iter(create("TrainReader")(data, 0))) | {"epoch_id": 0}
    model = create(config.architecture)
    return model, lambda: model(dict(batch))["loss"]


def _write_coco(folder, side):
    import cv2

    images, boxes, (low, high) = [], [], (side // 8, side * 3 // 4)
    for index in (1, 2):
        image = np.random.default_rng(index).integers(0, 256, (side, side, 3), np.uint8)
        cv2.imwrite(str(folder / f"{index}.png"), image)
        images.append({"id": index, "file_name": f"{index}.png", "height": side, "width": side})
        box = {"bbox": [low, low, high - low, high - low], "area": (high - low) ** 2, "iscrowd": 0}
        box["segmentation"] = [[low, low, high, low, high, high, low, high]]
        boxes.append(box | {"id": index, "image_id": index, "category_id": index})
    kinds = [{"id": index, "name": str(index)} for index in (1, 2)]
    coco = {"images": images, "annotations": boxes, "categories": kinds}
    (folder / "coco.json").write_text(json.dumps(coco))


_TINY = {
    128: "vocab_size entity_vocab_size",
    32: "hidden_size embedding_size d_model n_embd emb_dim true_hidden_size pooler_hidden_size",
    64: "intermediate_size ffn_hidden_size d_ff d_inner encoder_ffn_dim decoder_ffn_dim "
    "moe_intermediate_size shared_expert_intermediate_size inner_hidden_size",
    2: "num_hidden_layers num_layers n_layer encoder_layers decoder_layers num_encoder_layers "
    "num_decoder_layers num_attention_heads num_key_value_heads num_heads n_head "
    "encoder_attention_heads decoder_attention_heads",
    16: "head_dim d_head d_kv kv_channels",
    0: "pad_token_id",
}
_HEADS = ("ForCausalLM", "ForConditionalGeneration", "ForSequenceClassification", "Model")


def nlp(root):
    from paddlenlp import transformers

    for name in import_module("paddlenlp.transformers.auto.modeling").MAPPING_NAMES:
        kinds = [getattr(transformers, name + head, None) for head in _HEADS]
        if any(kinds):
            yield name, [partial(_language_model, kind) for kind in kinds if kind]


def _language_model(kind):
    defaults = vars(kind.config_class())
    tiny = {key: size for size, keys in _TINY.items() for key in keys.split() if key in defaults}
    model = kind(kind.config_class(**tiny))
    tokens = paddle.to_tensor(np.random.default_rng(0).integers(5, 100, (2, 16)))
    takes = inspect.signature(model.forward).parameters
    return model, partial(
        model, **{k: tokens for k in takes if re.fullmatch("(decoder_)?input_ids", k)}
    )
