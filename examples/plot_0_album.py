"""
An album
========

Score the persons of three families against each other, and write the album's page. The faces are
drawings, which a face network cannot tell apart, so each person is given a name. With photos,
the pretrained model groups the faces by itself.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import expit

from kinlearn import make_verifier, read_album
from kinlearn.datasets import make_kin_faces

train = make_kin_faces(300, heritability=0.9)
model = make_verifier("ssml-hog").fit(train.X, train.y)

# Each person has two photos: a drawing, and its mirror image.
new = make_kin_faces(20, heritability=0.9, random_state=1)
faces = new.X.faces[new.X.index[new.kin][:3].ravel()]
photos = np.concatenate([faces, faces[:, :, ::-1]])
persons = [f"{role} {family}" for family in "ABC" for role in ("Parent", "Child")]
names = {f"image {i}": name for i, name in enumerate(persons * 2)}

album = read_album(model, photos, names=names, cropped=True)
print(album)

# %%
# The page works offline. Its reader can correct the names, and save them for ``names=``.
with tempfile.TemporaryDirectory() as folder:
    album.to_html(Path(folder, "album.html"))
    album.to_csv(Path(folder, "people.csv"))
    print(*Path(folder, "people.csv").read_text("utf-8-sig").splitlines()[:3], sep="\n")

# %%
# Each cell is the probability that two persons are kin.
probabilities = np.where(np.eye(len(persons)), np.nan, expit(album.log_odds))
_, ax = plt.subplots(layout="constrained")
plt.colorbar(ax.imshow(probabilities, vmin=0, vmax=1), label="Probability of kinship")
ax.set_xticks(range(len(persons)), album.names, rotation=45)
ax.set_yticks(range(len(persons)), album.names)
plt.show()
