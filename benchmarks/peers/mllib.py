"""MLlib's FeatureHasher and LogisticRegression on a click log: python mllib.py TRAIN TEST OUT"""

import sys
import time

import numpy as np
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import FeatureHasher
from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame, SparkSession, functions

NUMBERS = [f"c{j}" for j in range(2, 15)]
CATEGORIES = [f"c{j}" for j in range(15, 41)]


def read(spark: SparkSession, path: str) -> DataFrame:
    columns = [f"{name} double" for name in ["c1", *NUMBERS]] + [f"{n} string" for n in CATEGORIES]
    rows = spark.read.csv(path, sep="\t", schema=", ".join(columns))
    rows = rows.withColumns({name: functions.log(rows[name] + 3) for name in NUMBERS})
    hasher = FeatureHasher(inputCols=NUMBERS + CATEGORIES, outputCol="features", numFeatures=2**18)
    return hasher.transform(rows).select("c1", "features")


def main(train: str, test: str, out: str) -> None:
    settings = {
        "spark.driver.memory": "12g",
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
    }
    spark = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    model = LogisticRegression(labelCol="c1", regParam=0.01, maxIter=30).fit(read(spark, train))
    trained = time.time()
    scored = model.transform(read(spark, test)).select(vector_to_array("probability")[1])
    np.savez(out, probability=[row[0] for row in scored.collect()], trained=trained)


if __name__ == "__main__":
    main(*sys.argv[1:])
