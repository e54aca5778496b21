"""The questions whose answers ``data/v2-expected.npz`` holds, as kinlearn 0.2.0 gave them.

Neither the questions nor the answers may change. If a model's answers do, mend the code.
"""

import numpy as np
from PIL import Image, ImageFilter
from skimage.data import astronaut

import kinlearn
from kinlearn.preprocessing import add_cropper

MODELS = [
    *("v1-ssml", "v1-fusion", "v1-train", "v2-face", "v2-look-alikes", "v2-corrected"),
    *("v2-adapted", "v2-fusion", "v2-fused-look-alikes", "v2-dsmm", "v2-dsmm-look-alikes"),
    *("v2-foreign", "pretrained"),
]


def _on_a_wall(face):
    photo = Image.new("RGB", (480, 360), (120, 130, 140))
    photo.paste(Image.fromarray(face).resize((110, 110)), (60, 100))
    return photo


def record(model, crops):
    """Score six pairs of synthetic crops in every way that a model can."""
    faces = crops.reshape(-1, *crops.shape[2:])
    index = np.arange(len(faces)).reshape(-1, 2)
    blurred = [Image.fromarray(face).filter(ImageFilter.BoxBlur(2)) for face in faces]
    first, second = [faces[:3], faces[3:4], faces[4:6]], [faces[6:8], faces[8:12], faces[:1]]
    answers = {
        "crops": model.decision_function(kinlearn.Pairs(faces, index, cropped=True)),
        "degraded": model.decision_function(kinlearn.Pairs(blurred, index, cropped=True)),
        "persons": kinlearn.score_persons(model, first, second, cropped=True),
    }
    if hasattr(model, "rates"):
        answers["rates"] = np.array(model.rates([-1, 0, 1]))
        answers["same person"] = 1.0 * model.same_person(np.arange(-2, 12, 0.25))
    if getattr(add_cropper(model)[0], "detector", None) == "yunet":
        walls = [_on_a_wall(face) for face in faces[:2]]
        answers["photos"] = add_cropper(model).decision_function([walls, [astronaut(), walls[1]]])
    return answers
