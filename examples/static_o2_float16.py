"""A static program of the old kind, rewritten for O2 in float16."""

import numpy as np
import paddle
from paddle import static

paddle.seed(6)
with paddle.pir_utils.OldIrGuard():
    main, startup = static.Program(), static.Program()
    with static.program_guard(main, startup):
        features = static.data("features", [None, 8], "float32")
        hidden = static.nn.fc(features, 16, activation="relu")
        loss = paddle.nn.functional.mse_loss(static.nn.fc(hidden, 8), features)
        optimizer = static.amp.decorate(
            paddle.optimizer.AdamW(0.01), level="O2", init_loss_scaling=128
        )
        optimizer.minimize(loss)

    executor = static.Executor()
    executor.run(startup)
    optimizer.amp_init(executor.place)
    batch = (np.arange(64, dtype="float32").reshape(8, 8) % 7 - 3) / 4
    for step in range(3):
        (value,) = executor.run(main, feed={"features": batch}, fetch_list=[loss])
        print(f"step {step}: loss {float(value):.6f}")
