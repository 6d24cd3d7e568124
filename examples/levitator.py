# %% [markdown]
# # A magnetic levitator, from its equations to C

# %%
import numpy as np
import upright

study = upright.Study(
    {
        "plant": {
            "inputs": ["current"],
            "equations": "gap' = speed; speed' = 9.81 - k*current^2 / gap^2",
            "parameters": {"k": [0.0009, 0.0011]},
            "operating_point": {"gap": 0.01},
        },
        "loop": {"period": 0.001, "limits": {"current": [0, 3]}},
        "task": {"duration": 1, "start": {"gap": [0.007, 0.014]}, "fail": "gap < 0.002 or gap > 0.02"},
        "controllers": {
            "lqr": {"kind": "lqr", "q": [1e5, 10], "r": [1]},
            "network": {"kind": "network", "teacher": "lqr"},
        },
    },
    name="levitator",
)
print("Poles:", study.analyze()["poles"])

# %% Design the LQR, teach the network, and test both. In a notebook, `result` alone shows the plots too.
result = study.run()
print(result)

# %% Look at the network's worst case.
worst = result.summary["results"]["nominal"]["network"]["worst_cases"][0]
trace = result.simulate("network", case=worst)
print(f"From {1e3 * trace['gap'][0]:.1f} mm, it draws at most {np.max(trace['current']):.2f} A.")

# %% Step it yourself, and export it.
network = result.controllers["network"]
print("At 12 mm it asks for", network.step([0.012, 0]), "A.")
print(network.export("results/levitator/firmware"))
