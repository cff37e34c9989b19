"""The ops that fold each row and then map it: softmax, the losses and the norms."""
