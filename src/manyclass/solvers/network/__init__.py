"""Training a multilayer perceptron for the softmax loss, by AdamW on minibatches.

After RealMLP (Holzmüller, Grinsztajn and Steinwart 2024), each input has a learnt scale, which moves faster than the
weights and so selects features. The rate is constant, and the result is a running average of the weights: that settles
them as a falling rate would, but is ready at every step, so the length of training need not be known in advance.
The constants were chosen on eleven tables, for log-loss at a given time.

    trainer   the first weights, the batches and the rates; starts each run of steps on one or two threads
    memory    where the parameters and a batch's values lie, in one array
    steps     the kernel: forward, backward and AdamW
"""
