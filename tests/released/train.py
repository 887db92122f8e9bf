"""A user's script: four steps at O2, or the last two of them from a checkpoint."""

import argparse

import numpy as np
import paddle

parser = argparse.ArgumentParser()
parser.add_argument("--save", help="the folder for a checkpoint after two steps")
parser.add_argument("--resume", help="the folder to take it from")
parser.add_argument("--dtype", default="float16")
options = parser.parse_args()

model = paddle.nn.Sequential(paddle.nn.Linear(6, 4), paddle.nn.BatchNorm1D(4))
schedule = paddle.optimizer.lr.StepDecay(0.01, 3)
optimizer = paddle.optimizer.AdamW(schedule, parameters=model.parameters())
model, optimizer = paddle.amp.decorate(model, optimizer, "O2", options.dtype)
scaler = paddle.amp.GradScaler(options.dtype == "float16", 64, incr_every_n_steps=3)
parts = {"model.pdparams": model, "optimizer.pdopt": optimizer, "scaler.pdscaler": scaler}

if options.resume:
    saved = [paddle.load(f"{options.resume}/{name}") for name in parts]
    model.set_state_dict(saved[0])
    optimizer.set_state_dict(saved[1])
    scaler.load_state_dict(saved[2])

for step in range(2 if options.resume else 0, 4):
    if options.save and step == 2:
        for name, part in parts.items():
            paddle.save(part.state_dict(), f"{options.save}/{name}")
    batch = paddle.to_tensor(np.arange(30, dtype="float32").reshape(5, 6) % (7 + step) / 4)
    with paddle.amp.auto_cast(level="O2", dtype=options.dtype):
        loss = (model(batch) - batch[:, :4]).square().mean()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.clear_grad()
    schedule.step()

print("scale", scaler.get_scale())
for name, value in model.state_dict().items():
    print(name, value.numpy().tobytes().hex())
