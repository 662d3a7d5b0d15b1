# Written by `make reference`.
from manyclass import metrics as metrics
from manyclass import plots as plots
from manyclass.auto.auditing import audit as audit
from manyclass.auto.classifier import AutoClassifier as AutoClassifier
from manyclass.auto.drifting import drift as drift
from manyclass.auto.suggesting import suggest as suggest
from manyclass.features.embeddings.estimators import ImageFeatures as ImageFeatures
from manyclass.features.embeddings.estimators import SentenceEmbeddings as SentenceEmbeddings
from manyclass.features.tabular.estimator import TableFeatures as TableFeatures
from manyclass.features.text.estimator import TextFeatures as TextFeatures
from manyclass.meta.calibrated.estimator import Calibrated as Calibrated
from manyclass.meta.hierarchical.estimator import Hierarchical as Hierarchical
from manyclass.meta.multiclass.one_vs_all import OneVsAll as OneVsAll
from manyclass.meta.multiclass.one_vs_one import OneVsOne as OneVsOne
from manyclass.meta.multiclass.output_codes import OutputCodes as OutputCodes
from manyclass.meta.multilabel.estimator import MultiLabel as MultiLabel
from manyclass.models.ensemble.boosting import GradientBoosting as GradientBoosting
from manyclass.models.ensemble.forest import RandomForest as RandomForest
from manyclass.models.generative.discriminant import GaussianDiscriminant as GaussianDiscriminant
from manyclass.models.generative.naive_bayes import NaiveBayes as NaiveBayes
from manyclass.models.kernel.svm import KernelSVM as KernelSVM
from manyclass.models.label_tree.estimator import LabelTree as LabelTree
from manyclass.models.linear.bayes_svm import BayesSVM as BayesSVM
from manyclass.models.linear.logistic import LogisticRegression as LogisticRegression
from manyclass.models.linear.perceptron import Perceptron as Perceptron
from manyclass.models.linear.robust_regression import RobustRegression as RobustRegression
from manyclass.models.linear.svm import LinearSVM as LinearSVM
from manyclass.models.neighbors.estimator import KNeighbors as KNeighbors
from manyclass.models.network.estimator import NeuralNetwork as NeuralNetwork
from manyclass.models.sequence.estimator import SequenceClassifier as SequenceClassifier
from manyclass.models.tree.estimator import DecisionTree as DecisionTree
from manyclass.report.report import Report as Report
from manyclass.runtime.persistence import load as load
from manyclass.runtime.persistence import save as save
from manyclass.runtime.predictor import Predictor as Predictor

__version__: str
