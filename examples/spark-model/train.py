"""Fits a line from area to rent for each district, by least squares."""

import sys

from pyspark.sql import SparkSession, functions

flats_folder, model_folder = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
# Every fifth flat is held back, for the pipeline's check.
training = spark.read.parquet(flats_folder).where("id % 5 != 0")
model = training.groupBy("district").agg(
    functions.expr("regr_intercept(rent, area)").alias("base"),
    functions.expr("regr_slope(rent, area)").alias("per_m2"),
)
model.write.parquet(model_folder)
