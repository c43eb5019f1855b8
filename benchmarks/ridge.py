"""The peer of tutorial 07: pandas and scikit-learn, on a table with the target y."""

import sys

import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

if __name__ == "__main__":
    x = pd.get_dummies(pd.read_csv(sys.argv[1]))
    y = x.pop("y")
    train_x, test_x, train_y, test_y = train_test_split(x, y, test_size=0.2, random_state=0)
    print(make_pipeline(StandardScaler(), Ridge()).fit(train_x, train_y).score(test_x, test_y))
