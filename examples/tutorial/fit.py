"""Trains the network with DistributedDataParallel. It resumes from its last whole epoch."""

import argparse
import os
from pathlib import Path

import torch
import torch.distributed as dist
from network import first_of, network

import berth

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lr", type=float, required=True)
parser.add_argument("--width", type=int, default=8)
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--images", type=int, default=4096, help="up to 60000")
parser.add_argument("--save", type=Path, required=True)
options = parser.parse_args()

device = torch.device("cpu")
if torch.cuda.is_available():
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
rank, ranks = dist.get_rank(), dist.get_world_size()

torch.manual_seed(0)
images, labels = (part.to(device) for part in first_of("train", options.images))
test_images, test_labels = (part.to(device) for part in first_of("t10k", 1000))
net = network(options.width).to(device)
optimiser = torch.optim.Adam(net.parameters(), lr=options.lr)
epochs_done = 0
if options.save.exists():
    saved = torch.load(options.save, map_location=device)
    net.load_state_dict(saved["weights"])
    optimiser.load_state_dict(saved["optimiser"])
    epochs_done = saved["epoch"]
model = torch.nn.parallel.DistributedDataParallel(net)


def report_accuracy(epoch: int) -> None:
    with torch.no_grad():
        is_right = net(test_images).argmax(dim=1) == test_labels
    berth.report(epoch=epoch, accuracy=is_right.float().mean())


if rank == 0 and epochs_done == options.epochs:
    report_accuracy(epochs_done)  # the last attempt may have been killed just before it could

for epoch in range(epochs_done + 1, options.epochs + 1):
    order = torch.randperm(options.images, generator=torch.Generator().manual_seed(epoch))
    for batch in berth.steps(order.split(128)):
        own = batch[rank::ranks]
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(images[own]), labels[own]).backward()
        optimiser.step()
    if rank == 0:
        state = {"weights": net.state_dict(), "optimiser": optimiser.state_dict()}
        torch.save({**state, "epoch": epoch, "width": options.width}, f"{options.save}.new")
        Path(f"{options.save}.new").replace(options.save)
        report_accuracy(epoch)

dist.destroy_process_group()
