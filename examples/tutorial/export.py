"""Turns a checkpoint of fit.py into an ONNX model that takes any number of images."""

import sys

import torch
from network import network

checkpoint, target = sys.argv[1:]
saved = torch.load(checkpoint, map_location="cpu")
net = network(saved["width"]).eval()
net.load_state_dict(saved["weights"])
torch.onnx.export(
    net,
    (torch.zeros(2, 1, 28, 28),),
    target,
    input_names=["images"],
    output_names=["logits"],
    dynamic_axes={"images": {0: "rows"}, "logits": {0: "rows"}},
)
