"""Opening and saving models of either method."""

import json
from pathlib import Path

import torch
from pydantic import ValidationError

from cinelabel import cards
from cinelabel.encoder import device
from cinelabel.errors import InputError
from cinelabel.frozen import explain
from cinelabel.uland.card import LandmarkCard
from cinelabel.uland.model import LandmarkModel
from cinelabel.uland.network import BayesianUNet


def load_model(folder):
    card = LandmarkCard.model_validate_json((Path(folder) / cards.CARD).read_bytes())
    network = BayesianUNet(card.profile, len(card.task.landmarks))
    cards.load_weights(Path(folder), card, network)
    return LandmarkModel(card, network.eval().to(memory_format=torch.channels_last))
