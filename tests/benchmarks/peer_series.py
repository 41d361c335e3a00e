"""statsforecast's AutoETS on a file of monthly series. Its arguments are that file, the steps and the output."""

import sys

import pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import AutoETS

source, steps, output = sys.argv[1:]
series = pd.read_parquet(source).set_axis(["unique_id", "ds", "y"], axis="columns")
series["ds"] = pd.to_datetime(series["ds"])
forecaster = StatsForecast([AutoETS(season_length=12)], freq="MS", n_jobs=-1)
forecaster.forecast(df=series, h=int(steps), level=[90]).to_csv(output, index=False)
