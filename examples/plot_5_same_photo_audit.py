"""
The same-photo audit
====================

The relatives are equally alike in both data sets. In the second they also share a photograph's
light, and six colour statistics then match a model that looks at the faces.
"""

import matplotlib.pyplot as plt

from kinlearn import make_verifier
from kinlearn.datasets import make_kin_faces
from kinlearn.evaluation import RocDisplay, audit_shortcuts

figure, axes = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
for ax, share in zip(axes, (0, 1), strict=True):
    audit = audit_shortcuts(make_kin_faces(300, same_photo=share), make_verifier("ssml-lbp"))
    print(f"same_photo={share}\n{audit}\n")
    RocDisplay.from_evaluations({"ssml-lbp": audit.model, "colour alone": audit.color}, ax=ax)
    ax.set_title(f"same_photo={share}")
plt.show()
